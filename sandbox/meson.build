sources += files('diagnose.c', 'fake_root.c', 'identity.c', 'kernel.c', 'launch.c', 'mount.c',
  'packet.c', 'request.c', 'sandbox.c', 'views.c')
subdir('init')
subdir('limits')
subdir('net')
subdir('stdio')
