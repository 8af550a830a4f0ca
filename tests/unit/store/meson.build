foreach name : ['rows', 'bodies', 'model']
  unit_tests += [['store-' + name, files('test_' + name + '.c', 'fixture.c'), store_dep]]
endforeach
