/* homes.h - the places at which home.list holds. Private to compose/. */
#pragma once

#include "policy/load/setting.h"

/*
 * Adds the home directories, and the parts of them that variables have moved. It comes after /tmp,
 * which it must not withhold.
 */
int homes_add(struct settings *list, struct error *err);

/* Derives a KEY_HOME for where each symlink among the entries of `home` leads. */
int homes_follow_links(struct settings *list, const struct setting *home, struct error *err);

/* Whether the canonical path holds a home or a temp directory, and so much else. */
bool homes_is_shared(const struct settings *list, const char *path);

/* Gives the settings of a version 1 policy today's defaults. */
int settings_upgrade(struct settings *list, struct error *err);
