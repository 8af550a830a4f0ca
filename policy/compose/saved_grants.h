/*
 * saved_grants.h - grants and allowed hosts that stand for a workspace, kept in the user's
 * grants.ini.
 *
 * The file is replaced atomically, and what else it holds is kept as it is. A change reaches only
 * sessions made afterwards.
 */
#pragma once

#include "policy/load/setting.h"

/* Fills an empty list with those of the workspace. */
int saved_grants_read(const char *workspace, struct settings *list, struct error *err);

/* Both return 1, or 0 if the file already said so. */
int saved_grants_add(const char *workspace, const struct setting *setting, struct error *err);
int saved_grants_remove(const char *workspace, const struct setting *setting, struct error *err);
