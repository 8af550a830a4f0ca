sources += files('command.c', 'feed.c', 'pump.c', 'relay.c', 'screen.c', 'streams.c', 'terminal.c')
