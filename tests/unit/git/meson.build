unit_tests += [
  ['git-index', files('test_index.c'), full_dep],
  ['git-text', files('test_text.c'), full_dep],
  ['git-confine', files('test_confine.c'), full_dep],
]
