/*
 * follow.h - looking at the host for the parts of the tree that follow it. Private.
 *
 * All of these may yield, so the nodes that they are given must be held.
 */
#pragma once

#include "overlay/host/absorb.h"

#define FOLLOW_BATCH_MAX 32 /* names looked at in one yield; each may take a descriptor */

/* Makes a directory ready for use: its rows loaded and its own state current. */
int follow_directory(struct overlay *overlay, struct node *dir);

/* Makes what a node shows current, if it may not be. */
int follow_node(struct overlay *overlay, struct node *node);

/* Looks at names in a ready directory, whatever is known of them. Returns the last failure. */
int follow_names(struct overlay *overlay, struct node *dir, const char *const *names, size_t count,
		 enum absorb_need need);

/* Gives a ready directory an entry for each of the host's names. */
int follow_listing(struct overlay *overlay, struct node *dir);

/* The child that a name has now, or NULL. It is valid until the next yield. */
int follow_child(struct overlay *overlay, struct node *dir, const char *name, struct node **ret);

/* Works through what absorb_later() has queued. */
void follow_rescans(struct overlay *overlay);

/* Checks whatever was said so lately of unwatched parts of the host that it is still believed. */
void follow_unwatched(struct overlay *overlay);

/* ---- These do not yield. ---- */

/* Whether an entry, or the lack of one, can be used without a look at the host. */
bool entry_is_current(const struct node *dir, const struct entry *entry);

/* Whether every change to the directory's names will be heard of. */
bool directory_is_watched(const struct node *dir);

/* What to tell a caller about a node, found under `dir` or with NULL on its own. */
void node_describe(struct overlay *overlay, const struct node *dir, struct node *node,
		   struct lookup_result *ret);
