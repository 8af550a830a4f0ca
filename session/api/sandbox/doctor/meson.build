sources += files('doctor.c', 'machine.c', 'state.c', 'trials.c')
