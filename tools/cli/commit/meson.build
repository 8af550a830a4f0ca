helper_sources += files('bar.c', 'commands.c', 'commit.c', 'hold.c', 'outcome.c', 'report.c')
