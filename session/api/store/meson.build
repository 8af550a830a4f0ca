sources += files('fsck.c', 'stats.c')
