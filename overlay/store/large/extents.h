/*
 * extents.h - the chunks that a large body borrows from the files of earlier ones.
 *
 * A chunk lies at the same offset in whichever file holds it, so a run of them is three numbers.
 * Every chunk that is not borrowed is in the body's own file.
 */
#pragma once

#include "overlay/store/db/schema.h"

struct extent {
	uint64_t first, end; /* in chunks */
	uint64_t file;
};

/* In order. A zeroed struct borrows nothing. */
struct extents {
	struct extent *items;
	size_t count, capacity;
	uint64_t chunks; /* in all of them */
};

void extents_free(struct extents *extents);
#define scoped_extents scoped(extents_free) struct extents

/* Adds one after all the others. */
int extents_append(struct extents *extents, struct extent extent);

/* From `chunk` to the end of the run that it is in. The last run, in `own_file`, has no end. */
struct extent extents_run(const struct extents *extents, uint64_t own_file, uint64_t chunk);

/* The first makes sure that the second, which may split an extent, cannot fail. */
int extents_prepare_removal(struct extents *extents);
void extents_remove(struct extents *extents, uint64_t first, uint64_t end);

/* ---- Rows ---- */

int extents_get(struct txn *txn, const struct body_row *body, struct extents *ret);

/* Replaces the body's rows. */
int extents_put(struct txn *txn, const struct body_row *body, const struct extents *extents);

/* Visits those of every body of a family. */
int extents_scan(struct txn *txn, uint64_t family,
		 int (*visit)(struct extent extent, void *context), void *context);
