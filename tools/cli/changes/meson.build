helper_sources += files('choice.c', 'commands.c', 'commits.c', 'contents.c', 'details.c', 'diff.c', 'diffstat.c',
  'held.c', 'listing.c', 'render.c', 'select_file.c', 'status.c', 'stream.c')
