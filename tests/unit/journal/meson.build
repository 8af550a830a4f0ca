foreach name : ['changes', 'escape', 'patterns', 'text']
  unit_tests += [['journal-' + name, files('test_' + name + '.c'), full_dep]]
endforeach
