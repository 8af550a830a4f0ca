sources += files('history.c', 'snapshots.c')
helper_sources += files('discard.c', 'gc.c', 'undo.c')
