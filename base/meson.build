base_dep = declare_dependency(
  include_directories: root,
  dependencies: threads,
  link_with: static_library('base',
    files('array.c', 'base64.c', 'buffer.c', 'error.c', 'escape.c', 'fault.c', 'io.c',
          'mountinfo.c', 'number.c', 'path.c', 'relative.c', 'replace.c', 'rights.c',
          'string_list.c', 'table.c', 'tree.c'),
    include_directories: root))
