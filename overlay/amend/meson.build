sources += files('amend.c', 'mend.c', 'overlap.c', 'put_back.c', 'remade.c', 'revert.c', 'revive.c',
  'repositories.c', 'rewrite.c', 'settle.c')
