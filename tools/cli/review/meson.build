sources += files('command.c')
helper_sources += files('changes.c', 'commands.c', 'contents.c', 'forks.c', 'pulse.c')
