sources += files('absorb.c', 'copyup.c', 'event_queue.c', 'follow.c', 'silent_writes.c', 'watch.c',
  'watched_names.c')
