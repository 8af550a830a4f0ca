unit_tests += [
  ['net-address', files('address.c'), full_dep],
  ['net-rules', files('rules.c'), full_dep],
  ['net-packets', files('packets.c'), full_dep],
  ['net-proxy', files('proxy.c'), full_dep],
]
