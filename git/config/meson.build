sources += files('config.c', 'risks.c', 'sources.c')
