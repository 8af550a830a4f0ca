journal_needs = [base_dep, overlay_dep, policy_dep, store_dep]
journal_dep = declare_dependency(
  dependencies: journal_needs,
  link_with: static_library('journal',
    files(
      'changes.c',
      'content.c',
      'fold.c',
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
