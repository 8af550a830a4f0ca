sources += files('commands.c', 'fork.c', 'restore.c', 'snapshot.c')
helper_sources += files('discard.c', 'helper_commands.c', 'undo.c')
