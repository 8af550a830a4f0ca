sources += files('adjust.c', 'apply.c', 'audit.c', 'base.c', 'branches.c', 'checkouts.c', 'deliver.c', 'hooks.c',
  'logs.c', 'marks.c', 'news.c', 'objects.c', 'project.c', 'publish.c', 'rebase.c',
  'refs.c', 'repository.c', 'staged.c',
  'transfer.c')
