helper_sources += files('commands.c', 'fsck.c')
