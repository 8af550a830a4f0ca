helper_sources += files('commands.c')
