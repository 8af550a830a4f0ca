sources += files('amend.c', 'index.c', 'pin.c', 'triggers.c')
