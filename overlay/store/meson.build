sources += files('batch.c', 'bodies.c', 'body.c', 'capture.c', 'checkpoint.c', 'collect.c',
  'compact.c', 'db.c', 'db_file.c', 'encoding.c', 'extents.c', 'files.c', 'fork.c', 'holds.c',
  'intents.c', 'large.c', 'large_change.c', 'large_rows.c', 'layout.c', 'lookup.c', 'notes.c',
  'orphans.c', 'packs.c', 'pages.c', 'recover.c', 'rewind.c', 'schema.c', 'small.c', 'snapshots.c',
  'space.c', 'store.c', 'sums.c', 'sync.c', 'versions.c')
subdir('fsck')
