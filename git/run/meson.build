sources += files('confine.c', 'pipe.c', 'run.c', 'scratch.c')
