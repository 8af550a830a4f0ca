sources += files('db.c', 'db_file.c', 'encoding.c', 'layout.c', 'mapping.c', 'notes.c', 'pages.c',
  'schema.c')
