/*
 * regenerable.h - which ignored files an install or a build would make again.
 *
 * It lists what is safe to lose: anything unknown may be the user's only copy. Only the host's
 * files are asked, so a session cannot declare the user's data a cache.
 */
#pragma once

#include "journal/changes/changes.h"

/* Of a directory, and so of all beneath it. */
enum provenance {
	PROVENANCE_UNKNOWN,
	PROVENANCE_BUILD, /* by custom only: a database or a key there is still the user's */
	PROVENANCE_TOOL,
};

/*
 * By a directory's name, or by a file that tools leave in it. Among ignored files, such as uploads,
 * an everyday word like "vendor" or "out" says nothing.
 */
enum provenance provenance_of(const char *host_path, bool among_ignored);

/* For what the host has at `path`, in a directory of this provenance. */
bool is_regenerable(const struct change_list *list, const struct change_side *side,
		    const char *path, enum provenance directory);
