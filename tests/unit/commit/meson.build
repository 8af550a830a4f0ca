commit_test_needs = [full_dep, declare_dependency(
  compile_args: '-DFIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'))]

unit_tests += [
  ['commit-journal', files('journal.c'), commit_test_needs],
  ['commit-sweep', files('sweep.c', 'scene.c', 'tracer.c'), commit_test_needs],
]
