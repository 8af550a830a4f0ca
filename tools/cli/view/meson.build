helper_sources += files('cat.c', 'commands.c', 'mount.c', 'mounts.c', 'path.c', 'server.c',
  'window.c')
