sources += files('adjust.c', 'apply.c', 'audit.c', 'base.c', 'branches.c', 'checkouts.c', 'hooks.c',
  'logs.c', 'marks.c', 'news.c', 'objects.c', 'publish.c', 'refs.c', 'repository.c', 'staged.c',
  'transfer.c')
