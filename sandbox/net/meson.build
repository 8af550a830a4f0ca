mnl = dependency('libmnl')

net_dep = declare_dependency(
  dependencies: policy_dep,
  link_with: static_library('net',
    files('endpoint.c', 'inside.c', 'netlink.c'),
    dependencies: [mnl, policy_dep]))
