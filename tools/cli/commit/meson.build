helper_sources += files('bar.c', 'commands.c', 'commit.c', 'discard.c', 'hold.c', 'outcome.c',
  'report.c', 'undo.c')
helper_deps += commit_dep
