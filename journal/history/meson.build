sources += files('check.c', 'discard.c', 'host_edits.c', 'in_layer.c', 'moves.c', 'new_links.c',
  'returning.c', 'undo.c')
