sources += files('frames.c', 'mask.c')
secrets_sources = files('authority.c', 'exchange.c', 'main.c', 'message.c', 'peer.c', 'replies.c',
  'requests.c')
