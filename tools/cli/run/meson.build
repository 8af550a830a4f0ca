sources += files('commands.c', 'options.c', 'processes.c', 'result.c', 'run.c', 'start.c', 'stop.c',
  'wait.c')
helper_sources += files('closing.c', 'helper_commands.c', 'list.c')
