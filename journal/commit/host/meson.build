sources += files('attrs.c', 'cursor.c', 'path_map.c', 'spans.c')
