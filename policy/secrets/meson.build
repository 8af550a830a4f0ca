sources += files('agents.c', 'cargo.c', 'environment.c', 'logins.c',
  'managers.c', 'real.c', 'registries.c', 'rotation.c',
  'screen.c', 'screen_script.c', 'secret.c', 'transcripts.c',
  'yarn.c')
