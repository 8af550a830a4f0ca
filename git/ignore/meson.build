sources += files('attributes.c', 'gitignore.c', 'ignore.c', 'rules.c', 'worktree.c')
