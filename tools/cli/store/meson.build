helper_sources += files('commands.c', 'fsck.c', 'gc.c', 'stats.c')
