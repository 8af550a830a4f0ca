sources += files('hold.c')
helper_sources += files('commit.c', 'diff.c', 'numbered.c', 'pick.c', 'review.c', 'status.c')
