/* snapshots.h - the rows of snapshots, and which of them to let go. Only for overlay/store/. */
#pragma once

#include "overlay/store/revisions/holds.h"

enum snapshot_kind {
	SNAPSHOT_NAMED, /* the store never drops it */
	SNAPSHOT_OF_RUN,
	SNAPSHOT_OF_STEP,
	SNAPSHOT_KINDS
};

/* The revisions that snapshots hold, so that a checkpoint need not read their rows. */
struct snapshot_index {
	struct revision_list all, of_kind[SNAPSHOT_KINDS];
	uint64_t sweep_from; /* the oldest revision that has left it, or 0 */
};

/* Both fill a zeroed struct. */
int snapshot_index_load(struct txn *txn, struct snapshot_index *ret);
int snapshot_index_copy(const struct snapshot_index *index, struct snapshot_index *ret);
void snapshot_index_free(struct snapshot_index *index);
#define scoped_snapshot_index scoped(snapshot_index_free) struct snapshot_index

/* One of a run or of a step, taken now. */
struct snapshot snapshot_automatic(enum snapshot_kind kind, uint64_t revision);

int snapshots_scan(struct txn *txn, int (*visit)(const struct snapshot *snapshot, void *context),
		   void *context);
int snapshot_get(struct txn *txn, const char *name, uint64_t *ret_revision);

/* Revision 0 drops it. */
int snapshot_put(struct txn *txn, struct snapshot_index *index, const struct snapshot *snapshot);

/* Drops the automatic snapshots before `revision` or too many, but for the run `spared`. */
int snapshots_drop_automatic(struct txn *txn, struct snapshot_index *index, uint64_t revision,
			     uint64_t spared);

/*
 * About how many bytes are kept for automatic snapshots alone, other than `spared`. Dropping those
 * before *ret_revision frees `wanted` of them, or else all.
 */
int snapshots_weigh(struct txn *txn, const struct snapshot_index *index, uint64_t spared,
		    uint64_t wanted, uint64_t *ret_bytes, uint64_t *ret_revision);
