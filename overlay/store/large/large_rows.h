/* large_rows.h - a large body's part in a checkpoint, and its rows beyond the body's own. */
#pragma once

#include "overlay/store/large/large.h"

/* A large body as it was at one moment. */
struct large_capture {
	struct large *large;
	struct extents extents;
	struct chunk_sums *sums;
	size_t sum_count, sum_capacity;
};

/* Fills in the body's row, and starts its data on the way to the disk. Free *ret in any case. */
int large_capture(struct large *large, struct body_row *row, struct large_capture **ret);
void large_capture_free(struct large_capture *capture); /* accepts NULL */

/*
 * Writes all that follows from a body's row changing, where either row may be a small body's, and
 * `capture` is NULL unless the new one has been captured. Gives 1 if that may leave garbage.
 */
int large_rows_write(struct txn *txn, const struct body_row *old, const struct body_row *row,
		     const struct large_capture *capture, struct layer_header *header);

/* What was captured is now durable. */
void large_settle(struct large *large, const struct body_row *row);

/* Copies the rows that a body needs to another layer, and visits each file that is new there. */
int large_rows_copy(struct txn *from, struct txn *to, const struct body_row *body,
		    struct layer_header *header, int (*visit)(uint64_t file, void *context),
		    void *context);
