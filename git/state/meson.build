sources += files('record.c', 'replica.c', 'versions.c', 'working_tree.c')
