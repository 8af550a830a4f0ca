sources += files('discard.c', 'undo.c')
