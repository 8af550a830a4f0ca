sources += files('conflict.c', 'ignored.c', 'judge.c', 'losses.c', 'plan.c', 'sides.c', 'trees.c')
