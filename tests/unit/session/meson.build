unit_tests += [['session-fields', files('test_fields.c'), session_dep]]
