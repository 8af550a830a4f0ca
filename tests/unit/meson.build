cmocka = dependency('cmocka')

# A folder for each library. Each adds [name, sources, dependencies] rows to unit_tests.
unit_tests = []
foreach library : ['policy', 'store', 'overlay', 'journal', 'commit', 'history', 'git', 'net',
                   'sandbox', 'session', 'fuzz']
  subdir(library)
endforeach

foreach row : unit_tests
  test(row[0], executable('test-' + row[0], row[1], dependencies: [cmocka, row[2]]), timeout: 300)
endforeach
