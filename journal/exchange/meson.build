exchange_dep = declare_dependency(dependencies: [journal_dep, libgit2])

subdir('git')
