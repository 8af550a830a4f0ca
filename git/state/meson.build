sources += files('record.c', 'replica.c')
