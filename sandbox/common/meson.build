sources += files('diagnose.c', 'kernel.c', 'mount.c', 'packet.c', 'processes.c', 'request.c',
  'views.c')
