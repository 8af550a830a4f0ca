sources += files('inifile.c', 'profiles.c', 'resolve.c', 'setting.c', 'value.c')
