cli_sources += files('commands.c', 'fork.c', 'restore.c', 'snapshot.c')
