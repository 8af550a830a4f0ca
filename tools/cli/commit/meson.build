helper_sources += files('bar.c', 'commands.c', 'commit.c', 'outcome.c', 'report.c')
