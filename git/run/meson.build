sources += files('confine.c', 'run.c', 'scratch.c')
