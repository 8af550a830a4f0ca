store_fixture = declare_dependency(
  dependencies: full_dep,
  link_with: static_library('store-fixture', files('fixture.c', 'sample.c'),
    c_args: '-DSTORE_FIXTURES="@0@"'.format(meson.current_source_dir()),
    dependencies: [cmocka, full_dep]))

foreach name : ['bodies', 'chunks', 'damage', 'faults', 'formats', 'intents', 'model', 'parts',
  'rows', 'snapshots', 'system', 'threads']
  unit_tests += [['store-' + name, files('test_' + name + '.c'), store_fixture]]
endforeach
