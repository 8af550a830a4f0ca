sources += files('create.c', 'detached.c', 'fields.c', 'files.c', 'home.c', 'memory.c',
  'names.c', 'session.c', 'shelves.c')
