sources += files('between.c', 'changes.c', 'choice.c', 'content.c', 'fold.c', 'moved.c', 'pairing.c',
  'pattern.c', 'renames.c', 'risks.c', 'selection.c', 'shown.c', 'sides.c', 'summary.c',
  'symlinks.c')
subdir('text')
