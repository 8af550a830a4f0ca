sources += files('attrs.c', 'cursor.c', 'in_use.c', 'path_map.c', 'spans.c')
