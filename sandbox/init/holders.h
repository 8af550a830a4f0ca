/* holders.h - finding the processes that could still write through mounts about to be removed. */
#pragma once

#include <stdbool.h>

#include "base/mountinfo.h"

struct granted_mount {
	const struct mount_entry *mount;
	bool covered; /* so it could not be made read-only */
};

/*
 * Adds "NAME (pid N, HOW)" to `names` for each of the first few, with pids as the session numbers
 * them. `all` is the session's whole table. Call it in init. 0 or a negative errno.
 */
int holders_name(const struct mountinfo *all, const struct granted_mount *granted, size_t count,
		 struct buffer *names);
