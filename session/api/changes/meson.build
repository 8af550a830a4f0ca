sources += files('hold.c')
helper_sources += files('commit.c', 'installed.c', 'diff.c', 'export.c', 'import.c', 'numbered.c', 'pick.c',
  'review.c', 'status.c')
