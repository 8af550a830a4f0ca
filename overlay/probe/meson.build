sources += files('host.c', 'mounts.c')
