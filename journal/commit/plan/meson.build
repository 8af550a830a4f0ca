sources += files('conflict.c', 'ignored.c', 'judge.c', 'live.c', 'losses.c', 'plan.c', 'recheck.c',
  'resolve.c', 'sides.c', 'texts.c', 'trees.c')
