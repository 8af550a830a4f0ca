sources += files('command.c')
helper_sources += files('commands.c')
