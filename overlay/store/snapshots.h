/* snapshots.h - the rows of snapshots, and which of them to let go. Only for overlay/store/. */
#pragma once

#include "overlay/store/holds.h"

/* Adds the revision of each snapshot. */
int snapshots_list(struct txn *txn, struct revisions *list);
int snapshot_get(struct txn *txn, const char *name, uint64_t *ret_revision);

/* Revision 0 drops it. */
int snapshot_put(struct txn *txn, const struct snapshot *snapshot);

/*
 * Drops the snapshots of runs that are before `revision` or too many, and lowers *sweep_from to
 * the oldest of them.
 */
int snapshots_drop_runs(struct txn *txn, uint64_t revision, uint64_t *sweep_from);

/* About how many bytes are kept for snapshots of runs, all of them before *ret_revision. */
int snapshots_weigh_runs(struct txn *txn, uint64_t *ret_bytes, uint64_t *ret_revision);
