sources += files('draft.c', 'housekeeping.c', 'origin.c', 'timeline.c')
