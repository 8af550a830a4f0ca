sources += files('message.c', 'socket.c')
