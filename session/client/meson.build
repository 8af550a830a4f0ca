sources += files('attach.c', 'call.c', 'counts.c', 'guard_client.c', 'inside.c',
  'launch.c', 'layer.c', 'lend.c', 'remove.c', 'select.c', 'snapshots.c', 'stop.c', 'suspend.c', 'view.c', 'watchdog.c')
