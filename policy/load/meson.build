sources += files('compare.c', 'create.c', 'defaults.c', 'derive.c', 'edit.c', 'enforce.c',
  'inifile.c', 'profiles.c', 'resolve.c', 'resume.c', 'saved_grants.c', 'sources.c', 'statement.c',
  'stored.c', 'value.c')
