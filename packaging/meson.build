datadir = get_option('datadir')
doc_dir = datadir / 'doc/scratchfs'

install_data('apparmor/scratchfs', install_dir: datadir / 'scratchfs/apparmor')
install_data('completions/scratchfs.bash', rename: 'scratchfs',
  install_dir: datadir / 'bash-completion/completions')
install_data('completions/scratchfs.fish', install_dir: datadir / 'fish/vendor_completions.d')
install_data('completions/_scratchfs', install_dir: datadir / 'zsh/site-functions')
install_subdir('../docs', strip_directory: true, install_dir: doc_dir)

# The command has these built in. The copies are for reading, and for starting one's own.
install_data(profile_files, install_dir: datadir / 'scratchfs/profiles')

lowdown = find_program('lowdown', required: get_option('man').require(
  meson.can_run_host_binaries(), error_message: 'the man pages are written by the built command'))
if lowdown.found()
  custom_target('man',
    output: ['man1', 'man5', 'man7'],
    command: [find_program('man/generate.py'), lowdown, helper, meson.project_version(),
      meson.project_source_root() / 'docs', get_option('prefix') / doc_dir, '@OUTDIR@'],
    depend_files: files('../docs/internals/architecture.md', '../docs/internals/store.md',
      '../docs/reference/cli.md', '../docs/reference/filesystem.md',
      '../docs/reference/policy.md', '../docs/reference/security.md'),
    install: true, install_dir: get_option('mandir'))
endif
