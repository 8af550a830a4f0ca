helper_sources += files('commands.c', 'steps.c')
