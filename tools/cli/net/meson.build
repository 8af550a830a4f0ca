sources += files('announce.c', 'commands.c', 'ports.c', 'ssh.c')
