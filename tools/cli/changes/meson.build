helper_sources += files('choice.c', 'commands.c', 'diff.c', 'diffstat.c', 'listing.c',
  'render.c', 'status.c')
