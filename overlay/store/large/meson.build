sources += files('extents.c', 'large.c', 'large_change.c', 'large_rows.c', 'sums.c')
