journal_needs = [base_dep, overlay_dep, overlay_git_dep, policy_dep, store_dep]
journal_dep = declare_dependency(
  dependencies: journal_needs,
  link_with: static_library('journal',
    files(
      'between.c', 'changes.c',
      'content.c',
      'fold.c',
      'git_config.c',
      'git_risks.c',
      'git_sources.c',
      'moved.c',
      'pairing.c',
      'pattern.c',
      'renames.c',
      'risks.c',
      'selection.c',
      'shown.c',
      'sides.c',
      'summary.c',
      'symlinks.c',
    ),
    dependencies: journal_needs))

subdir('commit')
