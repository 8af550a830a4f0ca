sources += files('cgroup.c', 'hierarchy.c', 'user_scope.c')
