/*
 * bodies.h - the handles behind body.h, and their state between checkpoints.
 *
 * A body's bytes are in one of four places: nowhere, when it is empty; a draft in memory; a pack;
 * or large files. Changing a packed body makes a draft of it, and drafts go to a pack together,
 * when they take too much memory or at a checkpoint.
 *
 * A body is tracked from the checkpoint that first names it, or from when it lends chunks, until
 * the one that deletes its row. Changes to a tracked body queue it for the next checkpoint. An
 * untracked body exists only for its handle: it is never synced, and its bytes go when the handle
 * does.
 *
 * Locks, in the order in which they are taken
 *   content_lock  drafts, places and the end of the pack. Held while writing, never while syncing.
 *   table_lock    the table, counts and queues. Never held across a system call.
 */
#pragma once

#include "base/table.h"
#include "overlay/store/body.h"
#include "overlay/store/files/intents.h"
#include "overlay/store/files/packs.h"
#include "overlay/store/large/large.h"
#include "overlay/store/revisions/holds.h"

struct bodies {
	struct db *_Atomic *db;
	struct holds *holds;
	struct space *space;
	struct intents *intents;
	struct files files;
	struct large_home large_home;
	_Atomic uint64_t next_id, next_file;
	atomic_bool has_garbage; /* for collect.h */

	pthread_mutex_t content_lock;
	struct packs packs;
	struct body_draft *drafts; /* each holds a reference */

	pthread_mutex_t table_lock;
	struct table table;
	struct body *queue; /* tracked and changed; each holds a reference */
	struct large
		*replaced; /* to be discarded after the next commit, which may be capturing them */
	struct large *unused;  /* to be discarded by whoever may wait for the disk */
	uint64_t unused_bytes; /* of both */
};

struct body {
	struct table_link link;
	struct bodies *bodies;
	uint64_t id;
	_Atomic uint64_t revision; /* the only one in which it may be changed */
	_Atomic uint64_t size;
	struct pack_place place;  /* content_lock */
	struct body_draft *draft; /* content_lock */
	struct large *large;	  /* changed under both locks, and only by the body's writer */

	/* table_lock */
	struct body *next_queued;
	uint32_t references;
	uint32_t round;	     /* of intents.h, in which the log saw it made; or 0 */
	uint32_t names : 30; /* as its row last said */
	bool tracked : 1, queued : 1;
};

/* The caller has set the four pointers, and fills in the counters. */
int bodies_init(struct bodies *bodies, int dir_fd, enum store_access access);

/* Says whether all that was written is either durable or gone without a trace. */
bool bodies_free(struct bodies *bodies);

int bodies_create(struct bodies *bodies, uint64_t id, uint64_t revision, struct body **ret);
int bodies_open(struct bodies *bodies, uint64_t id, struct body **ret);

/* A reference to the handle if it is open, else NULL. */
struct body *bodies_find(struct bodies *bodies, uint64_t id);

/* Visits each handle, with both locks held. */
int bodies_for_each(struct bodies *bodies, int (*visit)(const struct body *body, void *context),
		    void *context);

/* The row of the first large body with an id above that of *row. -ENOENT if there is none. */
int bodies_next_large(struct bodies *bodies, struct body_row *row);

/* -EBADMSG where there is no such row. */
int bodies_get_row(struct bodies *bodies, uint64_t id, struct body_row *ret);

/*
 * Queues a tracked body. Call it after the change, so that a checkpoint that missed the change is
 * not the last; and if the bytes moved, before content_lock is released.
 */
void body_note_change(struct body *body);

/* Makes an empty body a clone of a large one, which is frozen from then on. */
int body_borrow(struct body *body, struct body *source);

/* Whether replaying the log would give this body too. */
bool body_is_in_log(const struct body *body);

/* Takes a body's bytes out of their pack, leaving garbage. The caller holds content_lock. */
void body_leave_place(struct body *body);

/* Gives the body this file, or none, and disposes of the one it had. Needs content_lock. */
void body_set_large(struct body *body, struct large *large);

/* Takes over a list of files that no body has any more. */
void bodies_remove_files(struct bodies *bodies, struct large *list);
void bodies_remove_unused(struct bodies *bodies);
