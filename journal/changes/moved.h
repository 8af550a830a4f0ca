/* moved.h - the host's files that a renamed directory took along, which have no records. */
#pragma once

#include "journal/changes/changes.h"

struct moved_file {
	const char *from; /* on the host */
	const char *path; /* in the session */
	struct stat st;
};

/* Whether the record is a host directory that is at another path, itself renamed or not. */
bool moved_is_directory(const struct change *change);

/*
 * Visits all beneath such a directory, directories too, but for the names that have records, with
 * what they hold, and what the policy hides at either path or the user cannot list. A visitor
 * returns 0, or a negative errno that ends the walk.
 */
int moved_walk(const struct change_list *list, const struct change *directory,
	       int (*visit)(const struct moved_file *file, void *context), void *context,
	       struct error *err);
