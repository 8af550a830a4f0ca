exchange_git_dep = declare_dependency(dependencies: exchange_dep)
