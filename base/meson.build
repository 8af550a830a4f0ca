sources += files('array.c', 'base64.c', 'buffer.c', 'codec.c',
  'error.c', 'escape.c', 'fault.c', 'glob.c', 'helper.c', 'io.c',
  'mountinfo.c', 'number.c', 'path.c', 'relative.c', 'replace.c', 'rights.c', 'string_list.c',
  'table.c', 'tree.c')
