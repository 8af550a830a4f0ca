sources += files('gitignore.c', 'ignore.c', 'worktree.c')
