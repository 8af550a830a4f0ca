fs_dep = declare_dependency(
  dependencies: [overlay_dep, fuse],
  link_with: static_library('fs',
    files('attributes.c', 'callers.c', 'content.c', 'fs.c', 'names.c', 'notifier.c', 'reply.c',
      'sprinter.c', 'tally.c', 'workers.c'),
    dependencies: [overlay_dep, fuse]))
