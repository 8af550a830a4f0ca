sources += files('amend.c', 'hooks.c', 'index.c', 'pin.c', 'triggers.c')
