sources += files('digest.c', 'flat.c', 'graft.c', 'member.c', 'oci.c', 'parcel_read.c',
  'parcel_write.c', 'tar.c')
