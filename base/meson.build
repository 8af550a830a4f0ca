sources += files('array.c', 'base64.c', 'buffer.c', 'child.c', 'codec.c', 'error.c', 'escape.c',
  'fault.c', 'glob.c', 'helper.c', 'io.c', 'kernel.c', 'mountinfo.c', 'number.c', 'path.c',
  'process.c', 'relative.c', 'replace.c', 'rights.c', 'stoppable.c', 'string_list.c', 'table.c',
  'tree.c')
