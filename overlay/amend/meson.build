sources += files('amend.c', 'counterpart.c', 'drop.c', 'finish.c', 'items.c',
  'locate.c', 'message.c',
  'node_apply.c', 'node_plan.c', 'past.c', 'rejoin.c', 'rewrite.c', 'settle.c', 'take_back.c')
