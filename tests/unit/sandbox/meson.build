unit_tests += [
  ['sandbox-mask', files('mask.c'), core_dep],
  ['sandbox-filter', files('filter.c'), full_dep],
  ['sandbox-hierarchy', files('hierarchy.c'), full_dep],
  ['sandbox-wire', files('wire.c'), full_dep],
]
