helper_sources += files('bar.c', 'commands.c', 'commit.c', 'common.c', 'discard.c', 'report.c',
  'undo.c')
helper_deps += commit_dep
