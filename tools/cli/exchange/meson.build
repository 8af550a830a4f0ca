sources += files('destination.c')
helper_sources += files('commands.c', 'export.c', 'import.c')
