sources += files('alias.c', 'route.c', 'ruleset.c', 'withholding.c')
