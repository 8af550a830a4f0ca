sources += files('binds.c', 'confine.c', 'execute.c', 'filter.c', 'holders.c', 'init.c', 'jobs.c',
  'monitor.c', 'replay.c', 'reset.c', 'root.c', 'warm.c')
