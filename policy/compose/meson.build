sources += files('compare.c', 'create.c', 'defaults.c', 'derive.c', 'edit.c', 'enforce.c',
  'grants.c', 'homes.c', 'policy.c', 'resume.c', 'saved_grants.c', 'sources.c', 'ssh.c',
  'statement.c', 'stored.c', 'toolchains.c', 'upgrade.c')
