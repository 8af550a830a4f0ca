helper_sources += files('commands.c', 'destination.c', 'export.c', 'import.c')
helper_deps += archive_dep
