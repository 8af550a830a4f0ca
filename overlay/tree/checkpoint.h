/* checkpoint.h - writing the tree's changes to the store. Private. */
#pragma once

#include "overlay/tree/tree.h"

int checkpointer_open(struct overlay *overlay);
void checkpointer_close(struct overlay *overlay);

/* ---- With the tree locked. ---- */

/* A node or entry has joined those that are waiting. */
void checkpoint_note_change(struct overlay *overlay);

/* The store has been given something, and may want its checkpoint early. */
void checkpoint_note_load(struct overlay *overlay);

/* Yields. A failure is met again, and reported, by the next overlay_sync(). */
void checkpoint_in_background(struct overlay *overlay);

/* Forgets what is waiting for a checkpoint. None may be under way. */
int checkpoint_abandon(struct overlay *overlay);
