sources += files('connection.c', 'dial.c', 'dns.c', 'egress.c', 'endpoint.c', 'forward.c',
  'gateway.c', 'inside.c', 'link.c', 'lookup.c', 'namespace.c', 'net.c', 'netlink.c', 'proxy.c',
  'relay.c', 'secrets.c', 'stand_in.c', 'syn.c', 'wait.c')
