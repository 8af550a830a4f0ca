fuzz_dep = declare_dependency(
  dependencies: full_dep,
  link_with: static_library('fuzz', files('fuzz.c'), dependencies: [cmocka, full_dep]),
  compile_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests/e2e/fixtures'))

no_lookups = declare_dependency(link_args: '-Wl,--wrap=getaddrinfo')

unit_tests += [
  ['fuzz-binary', files('binary.c'), fuzz_dep],
  ['fuzz-host', files('host.c'), [fuzz_dep, no_lookups]],
  ['fuzz-layer', files('layer.c', '../overlay/fixture.c'), fuzz_dep],
  ['fuzz-parcel', files('parcel.c'), fuzz_dep],
  ['fuzz-review', files('review.c'), fuzz_dep],
  ['fuzz-text', files('text.c'), fuzz_dep],
]
