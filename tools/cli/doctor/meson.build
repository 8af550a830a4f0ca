helper_sources += files('commands.c', 'doctor.c', 'probe.c')
