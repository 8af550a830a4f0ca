unit_tests += [
  ['policy-audit', files('test_audit.c'), full_dep],
  ['policy-routes', files('test_routes.c'), full_dep],
  ['policy-text', files('test_text.c'), full_dep],
]
