commit_needs = [journal_dep, overlay_git_dep, xxhash]

commit_dep = declare_dependency(
  dependencies: commit_needs,
  link_with: static_library('commit',
    files('access.c', 'arrange.c', 'attrs.c', 'commit.c', 'commits.c', 'compile.c', 'conflict.c',
          'copy.c', 'cursor.c', 'discard.c', 'ending.c', 'entries.c', 'ignored.c', 'journal.c',
          'judge.c', 'layout.c', 'links.c', 'losses.c', 'origins.c', 'path_map.c', 'plan.c',
          'publish.c', 'recover.c', 'salvage.c', 'repositories.c', 'script.c', 'settle.c',
          'sides.c', 'spans.c', 'stage.c', 'stash.c', 'transaction.c', 'trees.c', 'turn.c',
          'undo.c'),
    dependencies: commit_needs))
