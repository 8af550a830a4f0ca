sources += files('hunk_edit.c', 'hunks.c', 'library.c', 'merge.c', 'patch_format.c', 'patch_plan.c',
  'similar.c')
