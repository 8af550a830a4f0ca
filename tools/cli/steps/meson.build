helper_sources += files('commands.c', 'from_inside.c', 'steps.c')
