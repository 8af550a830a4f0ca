sources += files('host.c', 'mounts.c', 'sqlite_log.c')
