sources += files(
  'advice.c', 'change.c', 'check.c', 'commands.c', 'context.c', 'flags.c', 'grant.c',
  'grants.c', 'log.c', 'news.c', 'policy.c', 'requests.c', 'view.c')
