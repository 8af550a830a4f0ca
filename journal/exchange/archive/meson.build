archive_deps = [exchange_git_dep, jansson, dependency('libarchive', version: '>= 3.6')]
archive_dep = declare_dependency(
  dependencies: archive_deps,
  link_with: static_library('exchange-archive',
    files('digest.c', 'flat.c', 'graft.c', 'member.c', 'oci.c', 'parcel_read.c', 'parcel_write.c',
      'tar.c'),
    dependencies: archive_deps))
