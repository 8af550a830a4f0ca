exchange_git_deps = [exchange_dep, commit_dep, overlay_git_dep, seccomp, xxhash,
  dependency('libmd')]
exchange_git_dep = declare_dependency(
  dependencies: exchange_git_deps,
  link_with: static_library('exchange-git',
    files('adjust.c', 'branches.c', 'checkouts.c', 'confine.c', 'index_merge.c', 'inspect.c',
      'logs.c', 'marks.c', 'news.c', 'objects.c', 'refs.c', 'repository.c', 'transfer.c'),
    dependencies: exchange_git_deps))
