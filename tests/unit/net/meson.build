unit_tests += [
  ['net-address', files('address.c'), net_dep],
  ['net-rules', files('rules.c'), net_dep],
  ['net-packets', files('packets.c'), net_dep],
  ['net-proxy', files('proxy.c'), net_dep],
]
