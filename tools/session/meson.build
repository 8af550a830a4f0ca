session_sources = files(
  # Sessions in the store
  'counts.c', 'create.c', 'detached.c', 'files.c', 'home.c', 'names.c', 'remove.c', 'select.c',
  'session.c',
  # Reaching one
  'attach.c', 'fields.c', 'job.c', 'launch.c', 'layer.c', 'message.c', 'signals.c', 'socket.c',
  # The daemon
  'clients.c', 'parts.c', 'requests.c', 'server.c', 'services.c', 'stats.c', 'tasks.c',
  'warming.c',
  # Snapshots, forks, and layers in RAM
  'history.c', 'memory.c', 'suspend.c',
  # The view from the host
  'view.c', 'view_answer.c',
  # The network
  'net.c',
  # The policy
  'guard.c', 'guard_asking.c', 'guard_binds.c', 'guard_client.c')

session_needs = [commit_dep, fs_dep, journal_dep, overlay_dep, policy_dep, sandbox_dep, store_dep]
session_dep = declare_dependency(
  dependencies: session_needs,
  link_with: static_library('session', session_sources, dependencies: session_needs))
