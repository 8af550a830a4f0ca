sources += files('attach.c', 'guard_client.c', 'history.c', 'job.c', 'launch.c', 'layer.c',
  'remove.c', 'select.c', 'signals.c', 'view.c')
