/*
 * overlay.h - the host's whole tree with a layer over it.
 *
 * Use: overlay_open(), the calls of ops.h and amend.h, overlay_close(). The overlay checkpoints by
 * itself, often enough that nothing stays only in memory for five seconds. It does not write to
 * the host's files except where the policy routes a path there.
 *
 * Threads: any call from any thread. Opening starts threads, so fork first.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "overlay/store/store.h"

struct overlay;
struct policy;

enum overlay_owners {
	OWNERS_PRESENTED, /* rootless: everything appears to belong to `uid` and `gid` */
	OWNERS_REAL,
};

struct overlay_config {
	struct store *store;	     /* open for writing; borrowed */
	const struct policy *policy; /* borrowed; NULL routes everything to the layer */
	const char *workspace;	     /* canonical */
	enum overlay_owners owners;
	uid_t uid; /* the user's ids as the session's user namespace numbers them */
	gid_t gid;
	size_t watches_max; /* of inotify's; 0 for the default share of the user's budget */
};

int overlay_open(const struct overlay_config *config, struct overlay **ret, struct error *err);

/* Accepts NULL. Does not checkpoint: call overlay_sync() first. */
void overlay_close(struct overlay *overlay);

/*
 * Both return once all that was done before the call is durable. The first is a checkpoint. The
 * second, for fsync, takes a single sync where it can.
 */
int overlay_sync(struct overlay *overlay, struct error *err);
int overlay_make_durable(struct overlay *overlay, struct error *err);

/* store_hold_step() of the layer as it is now. It waits only for writes that are under way. */
int overlay_hold_step(struct overlay *overlay, uint64_t *ret_revision);

/*
 * Checkpoints, and freezes the layer so that any process can read it from the store at
 * *ret_revision while the session goes on. End that with store_thaw().
 */
int overlay_freeze(struct overlay *overlay, uint64_t *ret_revision, struct error *err);

/* store_set_snapshot() between checkpoints; a revision of 0 drops the snapshot. */
int overlay_set_snapshot(struct overlay *overlay, const char *name, uint64_t revision,
			 struct error *err);

/* Whether a file of that name belongs to a host's SQLite database that is only being read. */
bool overlay_is_reading_database(struct overlay *overlay, const char *path);

/* Whether the session, or an amendment, has set out to change the layer since it was opened. */
bool overlay_is_touched(struct overlay *overlay);

/* How often. It takes no lock. */
uint64_t overlay_count_touches(struct overlay *overlay);

/* How often, and for how long in all, a thread has found the tree locked by another. */
struct lock_waits {
	uint64_t count, total_ns, max_ns;
};
struct lock_waits overlay_lock_waits(struct overlay *overlay);

/* Takes in every change that the host made before the call; but see host/silent_writes.h. */
void overlay_catch_up(struct overlay *overlay);

/*
 * For while nobody uses the overlay: it closes the host's files and stops following the host, until
 * the next overlay_catch_up().
 */
void overlay_rest(struct overlay *overlay);

/*
 * Keeps a canonical path and its ancestors in place whatever the host does to them, so that a
 * mount on it is never detached. Fails if the session has no such path.
 */
int overlay_pin_mount_point(struct overlay *overlay, const char *path, struct error *err);

/*
 * Shows a file with this content, or an empty directory, at a canonical path, in place of whatever
 * is there, making parents as needed. It is never a change, whatever the session does to it. `mode`
 * has the type too.
 */
int overlay_present(struct overlay *overlay, const char *path, mode_t mode, const void *content,
		    size_t size, struct error *err);

/* Lets the host's version of a path show again, if it is a presented file or empty directory. */
int overlay_unpresent(struct overlay *overlay, const char *path, struct error *err);
