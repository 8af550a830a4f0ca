/*
 * origins.h - where an arrival's file comes from.
 *
 * It is the host's own, moved or linked; or another name of a file that is staged; or new.
 */
#pragma once

#include "journal/commit/host/cursor.h"
#include "journal/commit/layout/layout.h"

struct origins {
	struct layout *layout;
	struct cursor host;
	struct shared_name *shared; /* by node, then in the list's order */
	size_t shared_count;
};

/* 0 or -ENOMEM. Free it even after a failure. */
int origins_init(struct origins *origins, struct layout *layout);
void origins_free(struct origins *origins);

/*
 * Sets `way` and `origin`, or `linked_with`, for the arrival of a step. Call it in the steps'
 * order, once the layout has their departures. 0 or a negative errno.
 */
int origins_choose(struct origins *origins, struct arrival *arrival);
