unit_tests += [
  ['sandbox-filter', files('filter.c'), sandbox_dep],
  ['sandbox-hierarchy', files('hierarchy.c'), sandbox_dep],
  ['sandbox-wire', files('wire.c'), sandbox_dep],
]
