sources += files('commit.c', 'git.c', 'hints.c', 'history.c', 'policy.c', 'sandbox.c', 'session.c',
  'store.c')
