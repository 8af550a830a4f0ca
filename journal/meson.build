journal_dep = declare_dependency(dependencies: [base_dep, overlay_dep, policy_dep, store_dep])

subdir('commit')
