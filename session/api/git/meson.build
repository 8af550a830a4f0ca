sources += files('base.c', 'commits.c', 'sync.c')
