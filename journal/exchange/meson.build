exchange_dep = declare_dependency(
  dependencies: [journal_dep, libgit2],
  link_with: static_library('exchange',
    files('gitignore.c', 'hunk_edit.c', 'hunks.c', 'ignore.c', 'library.c', 'merge.c',
      'patch_format.c', 'patch_plan.c', 'worktree.c'),
    dependencies: [journal_dep, libgit2]))

subdir('git')
subdir('archive')
