foreach name : ['amend', 'names', 'xattrs']
  unit_tests += [['overlay-' + name, files('test_' + name + '.c', 'fixture.c'), full_dep]]
endforeach
