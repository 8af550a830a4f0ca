sources += files('attributes.c', 'content.c', 'guarded.c',
  'lookup.c', 'names.c', 'open.c', 'presented.c',
  'paths.c', 'rename.c', 'through_content.c', 'through_names.c', 'touch.c',
  'vacate.c')
