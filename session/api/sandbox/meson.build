sources += files('ports.c', 'ssh.c', 'ssh_keys.c')
subdir('doctor')
