store_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('store',
    files(
      'batch.c', 'bodies.c', 'body.c', 'capture.c', 'checkpoint.c', 'compact.c', 'db.c', 'files.c',
      'holds.c', 'large.c', 'layout.c', 'lookup.c', 'notes.c', 'orphans.c', 'packs.c', 'pages.c',
      'record.c', 'schema.c', 'small.c', 'space.c', 'store.c', 'versions.c'),
    dependencies: [base_dep, lmdb, xxhash]))
