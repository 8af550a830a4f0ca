commit_dep = declare_dependency(dependencies: journal_dep)
