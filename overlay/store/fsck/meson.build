sources += files('census.c', 'check.c', 'mend.c', 'repair.c', 'report.c')
