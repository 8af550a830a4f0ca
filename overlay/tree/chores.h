/* chores.h - the thread that does the overlay's delayed work. Private. */
#pragma once

#include "overlay/tree/tree.h"

enum chore {
	CHORE_CHECKPOINT,
	CHORE_AGE_DESCRIPTORS,
	CHORE_RETURN_MEMORY,
	CHORE_FIND_SILENT_WRITES,
	CHORE_COUNT
};

int chores_open(struct overlay *overlay);

/* For a chore that is done by a folder above this one. `run` may yield. */
void chore_assign(struct overlay *overlay, enum chore chore, void (*run)(struct overlay *overlay));

int chores_start(struct overlay *overlay);

/* With the tree unlocked, and `closing` set. Chores can still be asked for, and are not done. */
void chores_stop(struct overlay *overlay);
void chores_close(struct overlay *overlay);

/* ---- With the tree or a shard locked. ---- */

/* Has it done after its usual delay, unless it is due already. */
void chore_later(struct overlay *overlay, enum chore chore);
void chore_now(struct overlay *overlay, enum chore chore);
void chore_cancel(struct overlay *overlay, enum chore chore);
