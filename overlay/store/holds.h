/*
 * holds.h - the current generation, and the earlier ones that freezes and snapshots hold.
 *
 * Freezes are in memory and snapshots in rows. A checkpoint works from a copy of both.
 */
#pragma once

#include <stdatomic.h>

#include "overlay/store/history.h"
#include "overlay/store/schema.h"

struct generations {
	uint64_t *items;
	size_t count, capacity;
};

struct holds {
	_Atomic uint64_t generation; /* being written */
	atomic_bool changed;	     /* anything has been written in it */
	_Atomic uint64_t newest_freeze, newest_snapshot;

	pthread_mutex_t lock; /* for the rest */
	struct generations freezes;
	struct snapshot promise; /* see history.h; its generation is 0 if none is open */
	uint64_t sweep_from;	 /* the oldest hold that has ended since the last sweep, or 0 */
};

void holds_init(struct holds *holds);
void holds_free(struct holds *holds);

int holds_freeze(struct holds *holds, uint64_t *ret_generation);
void holds_thaw(struct holds *holds, uint64_t generation);

/* Ends a freeze whose generation a snapshot holds now, so that there is nothing to sweep. */
void holds_hand_over(struct holds *holds, uint64_t generation);

/* Whether any hold is on this generation or a later one. */
bool holds_reach(const struct holds *holds, uint64_t generation);

/* Asks for a sweep of what only this generation could see. 0 asks for nothing. */
void holds_note_ended(struct holds *holds, uint64_t generation);

/* Copies the freezes, and takes over the sweep that is due. */
int holds_copy(struct holds *holds, struct generations *freezes, uint64_t *ret_sweep_from);

/* Each promise owns a freeze. One with generation 0 only ends the open one. */
void holds_promise(struct holds *holds, const struct snapshot *promise);

/* For a checkpoint: takes the open promise if it has a label, and hands it back after a failure. */
void holds_take_promise(struct holds *holds, struct snapshot *ret);
void holds_return_promise(struct holds *holds, const struct snapshot *promise);

/* The earlier of two generations, where 0 is none. */
uint64_t generation_earlier(uint64_t a, uint64_t b);

int generations_add(struct generations *list, uint64_t generation);
void generations_remove(struct generations *list, uint64_t generation); /* one of them */
void generations_free(struct generations *list);
#define scoped_generations scoped(generations_free) struct generations

/* These take a list to be in order, as adding keeps it. Both give 0 for an empty one. */
uint64_t generations_oldest(const struct generations *list);
uint64_t generations_newest(const struct generations *list);

/* Whether one of them is from `first` on and before `end`. */
bool generations_meet(const struct generations *list, uint64_t first, uint64_t end);
