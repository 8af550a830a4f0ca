unit_tests += [['session-record', files('test_record.c'), session_dep]]
