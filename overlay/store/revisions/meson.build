sources += files('holds.c', 'snapshots.c', 'versions.c')
