sources += files('assembly.c', 'clients.c', 'guard.c', 'guard_asking.c', 'guard_binds.c', 'net.c',
  'requests.c', 'server.c', 'services.c', 'stats.c', 'suspend.c', 'tasks.c', 'view_answer.c',
  'warming.c')
