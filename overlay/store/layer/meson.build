sources += files('batch.c', 'bodies.c', 'body.c', 'capture.c', 'checkpoint.c', 'collect.c',
  'compact.c', 'eviction.c', 'fork.c', 'holding.c', 'lookup.c', 'migrate.c', 'orphans.c',
  'parts.c', 'recover.c', 'reflinks.c', 'rewind.c', 'small.c', 'store.c', 'sync.c')
