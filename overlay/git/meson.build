# Git's formats, without libgit2.
overlay_git_dep = declare_dependency(
  dependencies: [base_dep, xxhash],
  link_with: static_library('overlay-git',
    files('host.c', 'index.c', 'layout.c', 'oid.c', 'stamp.c'),
    dependencies: [base_dep, xxhash]))
