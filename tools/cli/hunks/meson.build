helper_sources += files('edit.c', 'menu.c', 'pick.c')
