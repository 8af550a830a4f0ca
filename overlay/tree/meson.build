sources += files('acl.c', 'builds.c', 'callers.c', 'checkpoint.c', 'chores.c', 'descriptors.c', 'entry.c',
  'guard.c', 'load.c', 'node.c', 'paths.c', 'record.c', 'sqlite_reads.c', 'stat.c',
  'tree.c', 'watches.c', 'xattrs.c')
