helper_sources += files('choice.c', 'commands.c', 'diff.c', 'diffstat.c', 'listing.c', 'load.c',
  'render.c', 'status.c')
