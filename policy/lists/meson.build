list_files = files('ending.list', 'home.list', 'login.list', 'name.list', 'private.list',
  'variable.list')
sources += files('lists.c')
sources += custom_target('lists',
  input: list_files,
  output: 'list_tables.c',
  command: [find_program('embed'), '@INPUT@'],
  capture: true)
