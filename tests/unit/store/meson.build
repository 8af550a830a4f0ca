store_fixture = declare_dependency(
  dependencies: full_dep,
  compile_args: '-DSTORE_FIXTURES="@0@"'.format(meson.current_source_dir()),
  link_with: static_library('store-fixture', files('fixture.c', 'sample.c'),
    dependencies: [cmocka, full_dep]))

foreach name : ['bodies', 'damage', 'faults', 'model', 'rows', 'system', 'threads']
  unit_tests += [['store-' + name, files('test_' + name + '.c'), store_fixture]]
endforeach
