helper_sources += files('edit.c', 'menu.c', 'numbered.c', 'pick.c')
