sources += files('history.c', 'snapshots.c')
helper_sources += files('check.c', 'discard.c', 'gc.c', 'undo.c')
