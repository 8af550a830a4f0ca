overlay_dep = declare_dependency(
  dependencies: [store_dep, overlay_git_dep, policy_dep],
  link_with: static_library('overlay',
    files(
      'absorb.c', 'acl.c', 'amend.c', 'askers.c', 'attributes.c', 'checkpoint.c', 'chores.c',
      'content.c', 'copyup.c', 'descriptors.c', 'entry.c', 'fixtures.c', 'follow.c', 'guard.c',
      'host.c', 'load.c', 'lookup.c', 'mend.c', 'mounts.c', 'names.c', 'node.c', 'overlap.c',
      'overlay.c', 'paths.c', 'pin.c', 'pin_amend.c', 'pin_index.c', 'pin_triggers.c', 'record.c',
      'remade.c', 'rename.c', 'restore.c', 'revert.c', 'revive.c', 'rewrite.c', 'settle.c',
      'stat.c', 'through_content.c', 'through_names.c', 'tree.c', 'watch.c', 'xattrs.c'),
    dependencies: [store_dep, overlay_git_dep, policy_dep, xxhash]))
