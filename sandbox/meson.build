sandbox_dep = declare_dependency(
  dependencies: [base_dep, net_dep, seccomp],
  link_with: static_library('sandbox',
    files(
      # Shared
      'diagnose.c', 'kernel.c', 'mount.c', 'packet.c', 'request.c',
      # In the daemon
      'cgroup.c', 'fake_root.c', 'hierarchy.c', 'identity.c', 'launch.c', 'sandbox.c',
      'user_scope.c', 'views.c',
      # Inside
      'binds.c', 'confine.c', 'execute.c', 'filter.c', 'holders.c', 'init.c', 'jobs.c',
      'monitor.c', 'root.c', 'warm.c',
      # In `run`
      'command.c', 'feed.c', 'pump.c', 'relay.c', 'streams.c', 'terminal.c'),
    dependencies: [base_dep, net_dep, seccomp]))
