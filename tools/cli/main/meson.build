main_sources = files('main.c')
helper_sources += files('helper_main.c')
