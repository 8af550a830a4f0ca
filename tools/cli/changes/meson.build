helper_sources += files('commands.c')
changes_needs = [commit_dep, exchange_git_dep, session_dep, jansson]
helper_deps += declare_dependency(
  dependencies: changes_needs,
  link_with: static_library('changes',
    files('diff.c', 'diffstat.c', 'listing.c', 'load.c', 'render.c', 'status.c'),
    dependencies: changes_needs))
