sources += files('discard.c', 'host_edits.c', 'in_layer.c', 'undo.c')
