sources += files('attributes.c', 'gitignore.c', 'ignore.c', 'rules.c', 'session_rules.c',
  'stored.c', 'worktree.c')
