sources += files('amended.c', 'base.c', 'blobs.c', 'capture.c', 'differences.c', 'edit.c',
  'files.c', 'hold.c', 'hooks.c', 'merge.c', 'merge_apply.c', 'objects.c', 'restage.c',
  'saved.c', 'sync.c', 'trees.c', 'uncover.c')
