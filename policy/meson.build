policy_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('policy',
    files('net.c', 'net_address.c', 'net_rule.c'),
    dependencies: base_dep))
