helper_sources += files('call.c', 'command.c', 'server.c', 'tools.c', 'toolset.c')
