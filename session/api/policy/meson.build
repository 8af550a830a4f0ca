sources += files('access.c', 'check.c', 'completion.c', 'context.c', 'grants.c', 'host_writes.c',
  'log.c', 'policy.c', 'remedy.c', 'requests.c')
