sources += files('db.c', 'db_file.c', 'encoding.c', 'layout.c', 'notes.c', 'pages.c', 'schema.c')
