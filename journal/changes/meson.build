sources += files('between.c', 'changes.c', 'choice.c', 'content.c', 'databases.c', 'fold.c',
  'held.c', 'last_copies.c', 'linked.c', 'makefile.c',
  'moved.c', 'pairing.c', 'pattern.c', 'private.c', 'regenerable.c', 'renames.c',
  'risks.c', 'selection.c', 'shown.c', 'shown_conflicts.c', 'shown_file.c', 'sides.c',
  'sources.c', 'substitutes.c', 'summary.c', 'symlinks.c', 'unseen_acl.c')
subdir('text')
