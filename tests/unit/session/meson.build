unit_tests += [['session-fields', files('test_fields.c'), full_dep]]
