sources += files('record.c', 'replica.c', 'versions.c')
