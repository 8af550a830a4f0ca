/*
 * store.h - a layer on disk: rows in revisions, and the bodies that they name.
 *
 * One process writes, holding the session's lock; it hands over rows in batches. Any number of
 * processes read, each at a revision that cannot change under it: one that the writer has frozen
 * for them, or the last one while there is no writer.
 *
 * Invariants
 *   STORE1  A checkpoint is atomic and durable, and bodies are synced before the rows that name
 *           them. So is store_sync(), once the store has been opened for writing again.
 *   STORE2  Nothing that a frozen or snapshot revision can see is rewritten or freed.
 *   STORE3  A writer starts in a revision after every one that has been written.
 *   STORE4  A body is freed once no row of any revision names it and no handle is open.
 *   STORE5  Damage is -EBADMSG and a newer format -EPROTONOSUPPORT: never a crash or wrong bytes.
 *   STORE6  Room for checkpoints is held back, so a full disk fails the write and not the
 *           checkpoint.
 *
 * Threads: any call from any thread, but one checkpoint at a time. No call that reads rows or uses
 * a body waits for a checkpoint's syncs. Open a store once in a process, and never across fork().
 */
#pragma once

#include <stddef.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "overlay/store/rows.h"

struct store;
struct batch;

enum store_access {
	STORE_READ,
	STORE_WRITE,
};

/* Refuses an LMDB whose files this cannot check for damage. store_open() begins with this. */
int store_check_library(struct error *err);

/*
 * Whether a writer ended without closing the store, and left work for the next. Ask only while
 * there is none. If so, the layer must be opened for writing before it is read.
 */
bool store_needs_recovery(int dir_fd);

/* `dir_fd` is the layer's own directory, and is borrowed. An empty one is an empty layer. A
 * writer converts one of an earlier format; a reader takes it as it is. */
int store_open(int dir_fd, enum store_access access, struct store **ret, struct error *err);

/* Accepts NULL. What was not checkpointed is lost. Every body must be closed first. */
void store_close(struct store *store);

/*
 * Whether something else has replaced or written the rows since this writer last did, as restoring
 * a backup does; from then on it saves and removes nothing. Also whether a sync has failed for
 * good. Either way it is only good for closing.
 */
bool store_was_disturbed(struct store *store);

/*
 * For the writer, the revision being written. For a reader, the last that was checkpointed, or
 * the one after it if the writer has not closed the store. An empty layer is revision 1.
 */
uint64_t store_revision(struct store *store);

/* Words a negative errno from a call here or in body.h as "ACTION: cause", with its hint. */
int store_fail(struct error *err, int code, const char *action);

/* ---- Reading rows. The writer sees its own checkpoints at store_revision(). ---- */

/* Both return -ENOENT where there is no such row. */
int store_get_node(struct store *store, uint64_t revision, uint64_t id, struct node_row *ret);
int store_get_entry(struct store *store, uint64_t revision, uint64_t dir, const char *name,
		    struct entry_row *ret);

/* Visitors may read the store. A result other than 0 ends the walk and is returned. */
int store_list_entries(struct store *store, uint64_t revision, uint64_t dir,
		       int (*visit)(const struct entry_row *entry, void *context), void *context);

/* The id of a NODE_HOST node, not a directory, that has this `ino` now; or -ENOENT. */
int store_find_inode(struct store *store, uint64_t ino, uint64_t *ret_id);

/* ---- Writing rows ---- */

/* A node id above ROOT_NODE_ID that no row of any revision has had. */
uint64_t store_new_node_id(struct store *store);

/* For a store that has given out none: they are to start at `first`. */
void store_skip_node_ids(struct store *store, uint64_t first);

/* Filling a batch touches only memory. It keeps open the bodies that its rows name. */
int batch_new(struct store *store, struct batch **ret);
int batch_put_node(struct batch *batch, const struct node_row *node);
int batch_put_entry(struct batch *batch, const struct entry_row *entry);
int batch_drop_node(struct batch *batch, uint64_t id); /* the row need not exist */
int batch_drop_entry(struct batch *batch, uint64_t dir, const char *name);
void batch_free(struct batch *batch);

/* Takes over `later`, which is freed and written with *batch from then on. Either may be NULL. */
void batch_append(struct batch **batch, struct batch *later);

/* One number, 0 at first, that becomes durable together with a batch. Setting 0 does nothing. */
void batch_set_mark(struct batch *batch, uint64_t mark);
uint64_t store_get_mark(struct store *store);

/*
 * Makes the batch durable, in the revision in which it was made, with all that has been written
 * to bodies and noted below. After a failure it may be tried again. It also reclaims space.
 */
int store_checkpoint(struct store *store, struct batch *batch, struct error *err);

/*
 * Makes the same things durable with a single sync, though no reader sees them. Keep the batch, and
 * give it again, with any that follow, until it has been checkpointed. It counts as a checkpoint.
 * -EAGAIN, with `err` unset, says that only store_checkpoint() can do it.
 */
int store_sync(struct store *store, struct batch *batch, struct error *err);

/*
 * A transaction takes memory for every row, so a huge change is better checkpointed in parts. That
 * can be done while nothing has been put in the present revision. `before` is the revision before
 * it, frozen and checkpointed. From store_begin_parts() on, even if it fails, a crash may take the
 * layer back to that, until a batch that was given to batch_end_parts() has been checkpointed.
 */
bool store_can_take_parts(struct store *store);
int store_begin_parts(struct store *store, uint64_t before, struct error *err);
void batch_end_parts(struct batch *batch);

/* A checkpoint with nothing to write syncs nothing. The first that writes calls this first. */
void store_before_first_checkpoint(struct store *store,
				   int (*callback)(void *context, struct error *err),
				   void *context);

/*
 * A reflink of a huge host file gets its checksums afterwards, a slice at a time, and at the latest
 * when the store is closed. Summing counts as a checkpoint, and says whether it got any further.
 */
bool store_has_unsummed(struct store *store);
bool store_sum_more(struct store *store);

/* ---- Revisions ---- */

/*
 * Freezes the layer as it will be once `last` is checkpointed, and gives that revision; later
 * batches belong to the next. If nothing has changed since the last freeze or since the store was
 * opened, it gives the same revision again. Touches only memory. No body may be being written.
 * Freezes are counted, and end with store_thaw() or with the process.
 */
int store_freeze(struct store *store, const struct batch *last, uint64_t *ret_revision);
void store_thaw(struct store *store, uint64_t revision);

/*
 * A snapshot is a durable, named hold on a revision that is frozen or already held. Setting a
 * name again moves it, and dropping one that does not exist succeeds. Both are durable when they
 * return, and count as a checkpoint.
 */
int store_set_snapshot(struct store *store, const char *name, uint64_t revision, struct error *err);
int store_drop_snapshot(struct store *store, const char *name, struct error *err);
int store_get_snapshot(struct store *store, const char *name, uint64_t *ret_revision);

/* ---- Notes, which have no revision, are seen at once, and go with the next checkpoint. ---- */

/* The version of a host path, of any length, that the session last read. NULL forgets it. */
int store_note_read(struct store *store, const char *host_path, const struct fingerprint *version);
int store_get_read(struct store *store, const char *host_path, struct fingerprint *ret);

/* A number from 0 up for each host device, in the order in which they are first asked for. */
int store_device_number(struct store *store, uint64_t device, uint32_t *ret);

/* ---- Space ---- */

/* Limits the bytes that the layer may take; 0 lifts the limit. */
void store_set_quota(struct store *store, uint64_t bytes);

/* Between these, nothing is refused for lack of room: a full session must still start. */
void store_waive_limits(struct store *store);
void store_restore_limits(struct store *store);

/* How often the quota has refused something since the store was opened. */
uint64_t store_hit_quota(struct store *store);

/* 0 if there is room for another node, else -ENOSPC. Cheap enough to ask before making each. */
int store_check_room(struct store *store);

/* Whether a checkpoint now would free much space or memory, so that it should not wait. */
bool store_wants_checkpoint(struct store *store);

/* The room that the session has: the lesser of the quota's and the disk's. */
int store_statfs(struct store *store, struct statvfs *ret);
