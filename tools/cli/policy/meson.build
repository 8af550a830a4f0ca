cli_sources += files('commands.c', 'flags.c')
