# Subfolders add to these. What is in cli_sources goes into both executables.
cli_sources = files('dispatch.c', 'help.c', 'helper.c', 'json.c', 'output.c', 'pager.c', 'parse.c',
  'prompt.c', 'select.c', 'spool.c', 'suggest.c', 'unknown.c')
helper_sources = files('helper_main.c')
cli_deps = [session_dep, jansson]
helper_deps = [exchange_dep, exchange_git_dep]

foreach folder : ['run', 'policy', 'net', 'history', 'changes', 'hunks', 'commit', 'exchange',
                  'review', 'view', 'store', 'doctor', 'describe']
  subdir(folder)
endforeach

helper_dir = get_option('libexecdir') / 'scratchfs'
cli_dep = declare_dependency(
  dependencies: cli_deps,
  link_with: static_library('cli', cli_sources,
    c_args: '-DLIBEXEC_FROM_BIN="../@0@"'.format(helper_dir),
    dependencies: cli_deps))
main_sources = files('main.c')
