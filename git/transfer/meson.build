sources += files('adjust.c', 'apply.c', 'audit.c', 'base.c', 'branches.c', 'checkouts.c', 'deliver.c',
  'delivering.c', 'export.c', 'hooks.c', 'host_edits.c', 'large_files.c', 'last_commit.c', 'logs.c',
  'marks.c', 'news.c', 'objects.c', 'project.c', 'publish.c', 'rebase.c', 'refs.c', 'repository.c',
  'settings.c', 'shallow.c', 'staged.c', 'stranded.c', 'transfer.c')
