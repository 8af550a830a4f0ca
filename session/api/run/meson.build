sources += files('commands.c', 'enter.c', 'run.c', 'wait.c')
helper_sources += files('cat.c', 'list.c', 'mount.c', 'mount_server.c', 'mounts.c', 'summary.c',
  'window.c')
