sources += files('environment.c', 'hidden.c', 'managers.c', 'registries.c', 'sanitize.c',
  'secret.c', 'ssh.c')
