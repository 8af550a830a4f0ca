sources += files('environment.c', 'managers.c', 'real.c', 'registries.c', 'screen.c',
  'screen_script.c', 'secret.c')
