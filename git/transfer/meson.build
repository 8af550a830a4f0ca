sources += files('adjust.c', 'apply.c', 'audit.c', 'base.c', 'branches.c', 'checkouts.c', 'deliver.c',
  'export.c', 'hooks.c', 'logs.c', 'marks.c', 'news.c', 'objects.c', 'project.c', 'publish.c', 'rebase.c',
  'refs.c', 'repository.c', 'settings.c', 'staged.c',
  'transfer.c')
