sources += files('absorb.c', 'copyup.c', 'follow.c', 'silent_writes.c', 'watch.c')
