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

helper_dir = get_option('libexecdir') / 'scratchfs'
add_project_arguments('-DLIBEXEC_FROM_BIN="../@0@"'.format(helper_dir), language: 'c')

# Every command loads these. The others would slow its start, so only the helpers link them.
core_libraries = [
  dependency('threads'),
  dependency('fuse3', version: '>= 3.14'),
  dependency('jansson'),
  dependency('libmnl'),
  dependency('libseccomp'),
  dependency('libxxhash', version: '>= 0.8'),
  dependency('lmdb'),
]
helper_libraries = [
  dependency('libarchive', version: '>= 3.6'),
  dependency('libgit2', version: '>= 1.5'),
  dependency('libmd'),
]
secrets_libraries = [
  dependency('gnutls', version: '>= 3.7'),
  dependency('zlib'),
  cc.find_library('http_parser'),
]
cc.has_header('utlist.h', required: true) # of uthash
microhttpd = dependency('libmicrohttpd', version: '>= 0.9.71')

# One archive, from which each executable takes what it calls. A folder includes only those
# before it, here and in each sub-folder: scripts/layers.py checks that.
sources = []
helper_sources = []
subdir('base')
subdir('policy')
subdir('overlay')
subdir('journal')
subdir('git')
subdir('sandbox')
subdir('fs')
subdir('session')
subdir('tools/cli')
subdir('tools/mcp')
subdir('tools/review')

root = include_directories('.')
helper_headers = []
foreach library : helper_libraries
  helper_headers += library.partial_dependency(compile_args: true, includes: true)
endforeach
core_dep = declare_dependency(include_directories: root, dependencies: core_libraries,
  link_with: static_library('scratchfs', sources, dependencies: core_libraries + helper_headers))
full_dep = declare_dependency(dependencies: [core_dep, helper_libraries])

executable('scratchfs', main_sources, dependencies: core_dep, install: true)
helper = executable('scratchfs-helper', helper_sources, dependencies: full_dep,
  install: true, install_dir: helper_dir)
executable('scratchfs-review', review_sources, dependencies: [core_dep, microhttpd],
  install: true, install_dir: helper_dir)
executable('scratchfs-secrets', secrets_sources, dependencies: [core_dep, secrets_libraries],
  install: true, install_dir: helper_dir)
subdir('packaging')

if get_option('tests')
  subdir('tests/unit')
endif
