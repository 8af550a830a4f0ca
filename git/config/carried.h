/*
 * carried.h - a session's edit to its credential-free copy of a repository's configuration.
 *
 * The copy itself never reaches the host. What the session changed in it can, a key at a time, if
 * that is inert and the real file has nothing hidden there.
 */
#pragma once

#include "base/string_list.h"
#include "git/config/config.h"
#include "journal/changes/changes.h"

/* A zeroed struct is empty. */
struct carried_settings {
	struct fingerprint host;
	struct buffer text; /* of the real file */
	struct git_settings real, screened, edited;
	struct string_list keys; /* each is to have just the values that `edited` gives it */
};

/* Returns true if the change is such an edit, and all of it can be carried. */
bool carried_settings_find(const struct change_list *list, const struct change *change,
			   struct carried_settings *carried);
void carried_settings_free(struct carried_settings *carried);
#define scoped_carried_settings scoped(carried_settings_free) struct carried_settings

/* The same, for the answer alone. */
bool git_carries_settings(const struct change_list *list, const struct change *change);
