sources += files('acl.c', 'caller_tids.c', 'checkpoint.c', 'chores.c', 'entry.c', 'guard.c',
  'load.c', 'node.c', 'paths.c', 'presented.c', 'record.c', 'stat.c', 'tree.c', 'xattrs.c')
