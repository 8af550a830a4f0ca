helper_sources += files('commands.c', 'complete.c', 'offers.c', 'table.c')
