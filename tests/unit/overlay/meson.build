foreach name : ['amend', 'names', 'shards', 'xattrs']
  unit_tests += [['overlay-' + name, files('test_' + name + '.c', 'fixture.c'), full_dep]]
endforeach
