/*
 * holds.h - the current revision, and the earlier ones that freezes and snapshots hold.
 *
 * Freezes are in memory and snapshots in rows. A checkpoint works from a copy of both.
 */
#pragma once

#include <stdatomic.h>

#include "overlay/store/db/schema.h"
#include "overlay/store/history.h"

struct revision_list {
	uint64_t *items;
	size_t count, capacity;
};

struct holds {
	_Atomic uint64_t revision; /* being written */
	atomic_bool changed;	   /* anything has been written in it */

	pthread_mutex_t lock; /* for the rest */
	struct revision_list freezes;
	struct snapshot promise; /* see history.h; its revision is 0 if none is open */
	uint64_t sweep_from;	 /* the oldest hold that has ended since the last sweep, or 0 */
};

void holds_init(struct holds *holds);
void holds_free(struct holds *holds);

/* Ends the revision if anything has been written in it, and gives the last that has ended. */
uint64_t holds_end_revision(struct holds *holds);

int holds_freeze(struct holds *holds, uint64_t *ret_revision);
void holds_thaw(struct holds *holds, uint64_t revision);

/* Ends a freeze whose revision a snapshot holds now, so that there is nothing to sweep. */
void holds_hand_over(struct holds *holds, uint64_t revision);

/* Asks for a sweep of what only this revision could see. 0 asks for nothing. */
void holds_note_ended(struct holds *holds, uint64_t revision);

/* Copies the freezes, and takes over the sweep that is due. */
int holds_copy(struct holds *holds, struct revision_list *freezes, uint64_t *ret_sweep_from);

/* Each promise owns a freeze. One with revision 0 only ends the open one. */
void holds_promise(struct holds *holds, const struct snapshot *promise);

/* For a checkpoint: takes the open promise if it has a label, and hands it back after a failure. */
void holds_take_promise(struct holds *holds, struct snapshot *ret);
void holds_return_promise(struct holds *holds, const struct snapshot *promise);

/* The earlier of two revisions, where 0 is none. */
uint64_t revision_earlier(uint64_t a, uint64_t b);

int revisions_add(struct revision_list *list, uint64_t revision);
int revisions_copy(const struct revision_list *list,
		   struct revision_list *ret); /* into a zeroed one */
void revisions_sort(struct revision_list *list);
void revisions_remove(struct revision_list *list, uint64_t revision); /* one of them */
void revisions_free(struct revision_list *list);
#define scoped_revisions scoped(revisions_free) struct revision_list

/* These take a list to be in order, as adding keeps it. Both give 0 for an empty one. */
uint64_t revisions_oldest(const struct revision_list *list);
uint64_t revisions_newest(const struct revision_list *list);

/* Whether one of them is from `first` on and before `end`. */
bool revisions_meet(const struct revision_list *list, uint64_t first, uint64_t end);
