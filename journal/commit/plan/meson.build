sources += files('conflict.c', 'ignored.c', 'judge.c', 'live.c', 'losses.c', 'plan.c', 'resolve.c',
  'sides.c', 'texts.c', 'trees.c')
