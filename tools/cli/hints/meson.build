sources += files('commit.c', 'doctor.c', 'git.c', 'hints.c', 'history.c', 'policy.c', 'sandbox.c',
  'session.c', 'store.c')
