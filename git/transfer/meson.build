sources += files('adjust.c', 'branches.c', 'checkouts.c', 'confine.c', 'hooks.c', 'index_merge.c', 'inspect.c',
  'logs.c', 'marks.c', 'news.c', 'objects.c', 'refs.c', 'repository.c', 'transfer.c')
