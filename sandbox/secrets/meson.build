secrets_sources = files('authority.c', 'exchange.c', 'frames.c', 'main.c', 'mask.c',
  'message.c', 'peer.c', 'replies.c', 'requests.c')
