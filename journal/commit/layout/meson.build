sources += files('access.c', 'arrange.c', 'layout.c', 'origins.c', 'volume.c')
