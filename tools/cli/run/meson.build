sources += files('commands.c', 'enter.c', 'options.c', 'result.c', 'run.c', 'start.c',
  'stop.c', 'wait.c')
helper_sources += files('closing.c', 'helper_commands.c', 'list.c')
