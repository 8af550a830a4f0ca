/* checkpoint.h - the thread that writes the tree's changes to the store. Private. */
#pragma once

#include "overlay/tree.h"

int checkpointer_open(struct overlay *overlay);
int checkpointer_start(struct overlay *overlay);

/* With the tree unlocked, and `closing` set. */
void checkpointer_close(struct overlay *overlay);

/* ---- With the tree locked. ---- */

/* A node or entry has joined those that are waiting. */
void checkpoint_note_change(struct overlay *overlay);

/* The store has been given something, and may want its checkpoint early. */
void checkpoint_note_load(struct overlay *overlay);

/* A descriptor has been cached. The same thread closes those that go unused. */
void checkpoint_note_descriptor(struct overlay *overlay);
