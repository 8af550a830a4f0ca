subdir('net')
subdir('limits')
subdir('stdio')
subdir('init')
sources += files('diagnose.c', 'fake_root.c', 'identity.c', 'kernel.c', 'launch.c', 'mount.c',
  'packet.c', 'request.c', 'sandbox.c', 'views.c')
