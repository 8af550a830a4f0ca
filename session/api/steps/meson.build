sources += files('steps.c')
