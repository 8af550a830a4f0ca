foreach name : ['amend', 'names', 'xattrs']
  unit_tests += [['overlay-' + name, files('test_' + name + '.c', 'fixture.c'), overlay_dep]]
endforeach
