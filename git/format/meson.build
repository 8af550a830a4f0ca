sources += files('host.c', 'index.c', 'layout.c', 'oid.c', 'stamp.c')
