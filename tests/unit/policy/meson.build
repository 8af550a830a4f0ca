unit_tests += [
  ['policy-audit', files('test_audit.c'), policy_dep],
  ['policy-routes', files('test_routes.c'), policy_dep],
  ['policy-text', files('test_text.c'), policy_dep],
]
