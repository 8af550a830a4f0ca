sources += files('assembly.c', 'base.c', 'clients.c', 'guard.c', 'guard_answers.c', 'guard_asking.c',
  'guard_audit.c', 'guard_binds.c', 'guard_transcripts.c',
  'inside.c', 'launch.c', 'linger.c', 'machine.c', 'net.c',
  'recorder.c', 'requests.c', 'server.c', 'services.c', 'snapshots.c', 'spare.c', 'stats.c', 'suspend.c', 'tasks.c', 'view_answer.c',
  'warming.c')
