sources += files('alias.c', 'grants.c', 'pattern.c', 'route.c', 'ruleset.c')
