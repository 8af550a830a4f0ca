project('scratchfs', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DSCRATCHFS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wmissing-prototypes',
    '-Wold-style-definition',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-Wno-missing-field-initializers',
    '-fstack-protector-strong'),
  language: 'c')
if get_option('faults')
  add_project_arguments('-DENABLE_FAULTS', language: 'c')
endif

root = include_directories('.')
threads = dependency('threads')
fuse = dependency('fuse3', version: '>= 3.14')
inih = dependency('inih')
jansson = dependency('jansson')
libgit2 = dependency('libgit2', version: '>= 1.5')
lmdb = dependency('lmdb')
microhttpd = dependency('libmicrohttpd', version: '>= 0.9.71')
seccomp = dependency('libseccomp')
xxhash = dependency('libxxhash', version: '>= 0.8')

# Each folder is a static library that includes only those before it.
subdir('base')
subdir('policy')
subdir('overlay/store')
subdir('overlay/git')
subdir('overlay')
subdir('journal')
subdir('journal/exchange')
subdir('sandbox/net')
subdir('sandbox')
subdir('fs')
subdir('tools/session')
subdir('tools/cli')
subdir('tools/review')

executable('scratchfs', main_sources, dependencies: cli_dep, install: true)
helper = executable('scratchfs-helper', helper_sources, dependencies: [cli_dep, helper_deps],
  install: true, install_dir: helper_dir)
executable('scratchfs-review', review_sources, dependencies: [cli_dep, microhttpd],
  install: true, install_dir: helper_dir)
subdir('packaging')

if get_option('tests')
  subdir('tests/unit')
endif
