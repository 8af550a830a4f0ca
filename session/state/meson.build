sources += files('counts.c', 'create.c', 'detached.c', 'fields.c', 'files.c', 'home.c', 'memory.c',
  'names.c', 'session.c')
