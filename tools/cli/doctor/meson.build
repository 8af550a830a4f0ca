helper_sources += files('commands.c', 'doctor.c', 'machine.c', 'probe.c', 'state.c', 'trials.c')
