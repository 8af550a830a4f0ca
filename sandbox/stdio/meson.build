sources += files('command.c', 'feed.c', 'pump.c', 'relay.c', 'streams.c', 'terminal.c')
