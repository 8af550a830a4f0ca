sources += files('census.c', 'check.c', 'content.c', 'mend.c', 'repair.c', 'report.c')
