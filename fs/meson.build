sources += files('attributes.c', 'builds.c', 'sources.c', 'callers.c', 'content.c', 'fs.c', 'keeper.c', 'names.c',
  'notifier.c', 'pinned_worker.c', 'replayer.c', 'reply.c', 'tally.c', 'witness.c', 'usage.c', 'workers.c',
  'vacate.c')
