sources += files('audit.c', 'reader.c')
