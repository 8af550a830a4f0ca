sources += files('address.c', 'net.c', 'rule.c')
