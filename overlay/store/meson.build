sources += files('batch.c', 'bodies.c', 'body.c', 'capture.c', 'checkpoint.c', 'compact.c', 'db.c',
  'db_file.c', 'encoding.c', 'files.c', 'fork.c', 'holds.c', 'large.c', 'layout.c', 'lookup.c',
  'notes.c', 'orphans.c', 'packs.c', 'pages.c', 'rewind.c', 'schema.c', 'small.c', 'snapshots.c',
  'space.c', 'store.c', 'versions.c')
subdir('fsck')
