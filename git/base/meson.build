sources += files('base.c', 'blobs.c', 'capture.c', 'edit.c', 'files.c', 'hooks.c', 'merge.c',
  'saved.c', 'sync.c')
