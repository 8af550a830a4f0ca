sources += files('carried.c', 'config.c', 'risks.c', 'sources.c')
