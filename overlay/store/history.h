/*
 * history.h - a layer's snapshots as users see them, going back to one, and branching.
 *
 * The snapshot that is taken before a command must cost nothing if the command changes nothing. So
 * it is only promised: a freeze in memory, which becomes a row in the same transaction as the next
 * change. No change is therefore ever durable without the snapshot that precedes it.
 *
 * The snapshots of runs and of steps are automatic: the store drops the oldest as it sees fit.
 *
 * Invariants
 *   SNAP1  A promise causes no checkpoint, and is written only with one that changes the layer.
 *   SNAP2  Automatic snapshots give way when they keep too much, and when a write is refused and
 *          they hold room that it needs.
 *   SNAP3  A file that two layers share is changed by neither, except that one may append to a
 *          pack.
 */
#pragma once

#include "overlay/store/store.h"

#define SNAPSHOT_LABEL_MAX 200

/* An automatic snapshot is called one of these, followed by its revision. */
#define RUN_SNAPSHOT_PREFIX "run-"
#define STEP_SNAPSHOT_PREFIX ".step-"

/* A tenth more than these may gather before the oldest are dropped. */
#define RUN_SNAPSHOTS_KEPT 1000
#define STEP_SNAPSHOTS_KEPT 30000

/* What they may keep, or less on a small disk. Those of the latest run and step may exceed it. */
#define AUTOMATIC_SNAPSHOT_BYTES_MAX ((uint64_t)1 << 30)

struct snapshot {
	char name[NAME_MAX + 1];
	uint64_t revision;
	int64_t time_ns; /* by CLOCK_REALTIME */
	char label[SNAPSHOT_LABEL_MAX + 1];
};

/* Whether a name is `prefix` and then only digits. */
bool snapshot_name_is_numbered(const char *name, const char *prefix);

/* The visitor must not use the store. A result other than 0 ends the walk and is returned. */
int store_list_snapshots(struct store *store,
			 int (*visit)(const struct snapshot *snapshot, void *context),
			 void *context);

/*
 * Promises a snapshot of a run, taking over one freeze of that revision. It replaces a promise
 * that is still open. A long label is cut; with an empty one, the promise waits for another.
 */
void store_promise_snapshot(struct store *store, uint64_t revision, const char *label);

/* Gives the open promise a new label and time. False if there is none. */
bool store_renew_promise(struct store *store, const char *label);

/*
 * As store_freeze(), but what holds the revision is the snapshot of a step, which becomes durable
 * with `last`. It touches only memory.
 */
uint64_t store_hold_step(struct store *store, struct batch *last);

/*
 * Makes the layer what it was at a held revision, in one checkpoint that rewrites only the rows
 * that differ. For a writer with no overlay.
 */
int store_rewind(struct store *store, uint64_t revision, struct error *err);

/*
 * Fills the empty directory `dir_fd`, on the same filesystem, with a durable layer that has no
 * snapshots and is what `source` is at the named snapshot, or for NULL at `revision`. That must
 * be frozen in either case, unless there is no writer. Bodies are shared by hard links.
 */
int store_fork(struct store *source, uint64_t revision, const char *snapshot, int dir_fd,
	       struct error *err);

/* For a reader while there is no writer: the bytes that the next writer frees by opening. */
int store_measure_orphans(struct store *store, uint64_t *ret_bytes);
