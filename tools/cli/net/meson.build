sources += files('commands.c')
