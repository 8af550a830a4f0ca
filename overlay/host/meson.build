sources += files('absorb.c', 'copyup.c', 'descriptors.c', 'follow.c', 'host.c', 'mounts.c',
  'watch.c')
