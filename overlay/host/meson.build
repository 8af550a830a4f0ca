sources += files('absorb.c', 'copyup.c', 'follow.c', 'watch.c')
