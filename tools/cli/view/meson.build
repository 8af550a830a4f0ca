helper_sources += files('cat.c', 'commands.c', 'mount.c')
