sources += files('commands.c', 'entries.c', 'fork.c', 'history.c', 'restore.c', 'snapshot.c')
helper_sources += files('discard.c', 'gc.c', 'helper_commands.c', 'undo.c')
