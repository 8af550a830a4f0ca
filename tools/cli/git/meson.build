sources += files('report.c')
