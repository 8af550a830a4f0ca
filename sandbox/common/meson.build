sources += files('diagnose.c', 'mount.c', 'packet.c', 'processes.c', 'request.c',
  'views.c')
