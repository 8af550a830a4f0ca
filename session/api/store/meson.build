sources += files('fsck.c', 'records.c', 'stats.c')
