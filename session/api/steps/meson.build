sources += files('former_names.c', 'steps.c')
