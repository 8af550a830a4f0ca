unit_tests += [['session-fields', files('test_fields.c'), full_dep]]

unit_tests += [['session-formats', files('formats.c'), [full_dep, declare_dependency(
  compile_args: '-DFIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'))]]]
