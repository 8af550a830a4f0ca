helper_sources += files('sync.c')
