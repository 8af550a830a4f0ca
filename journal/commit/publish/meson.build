sources += files('commit_lock.c', 'commits.c', 'compile.c', 'copy.c', 'ending.c', 'entries.c',
  'first_format.c', 'history.c', 'journal.c', 'links.c', 'publish.c', 'recover.c', 'repositories.c', 'salvage.c', 'script.c',
  'settle.c', 'stage.c', 'stash.c', 'undo_data.c', 'times.c', 'transaction.c')
