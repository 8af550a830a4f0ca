unit_tests += [['history-model', files('model.c', 'verbs.c', 'world.c'), full_dep]]
