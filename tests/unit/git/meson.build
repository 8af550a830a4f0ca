unit_tests += [
  ['git-index', files('test_index.c'), exchange_git_dep],
  ['git-text', files('test_text.c'), exchange_git_dep],
  ['git-confine', files('test_confine.c'), exchange_git_dep],
]
