sources += files('context.c', 'message.c', 'socket.c', 'spare.c')
