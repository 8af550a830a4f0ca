helper_sources += files('commands.c', 'fsck.c', 'stats.c')
