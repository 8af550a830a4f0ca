sources += files('files.c', 'intents.c', 'packs.c', 'space.c')
