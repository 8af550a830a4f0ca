/*
 * record.h - giving nodes and entries rows, changing them, and taking them away. Private.
 *
 * These calls keep the invariants of store/rows.h, and none of them yields.
 */
#pragma once

#include "overlay/tree/tree.h"

/* Records a node as it is, with its names and the directories above. That is no change yet. */
int record_node(struct overlay *overlay, struct node *node);

/* The recorded entry for a name, made if need be. The child of one that exists must be loaded. */
int record_entry(struct overlay *overlay, struct node *dir, const char *name, struct entry **ret);

/* For the next checkpoint. */
void record_changed(struct overlay *overlay, struct node *node);

/* Set ctime, and mtime with it, to now. The node is recorded. */
void record_touch_status(struct overlay *overlay, struct node *node);
void record_touch_content(struct overlay *overlay, struct node *node);

/*
 * Change a recorded entry. The nodes that it names, before and after, are loaded and recorded.
 * A node loses its origin along with the entry that was that origin. Finish with record_tidy().
 */
void record_set_child(struct overlay *overlay, struct entry *entry, struct node *child);
void record_set_covered(struct overlay *overlay, struct entry *entry, struct node *covered);

/* Removes the entry if it neither holds nor covers anything. */
void record_tidy(struct overlay *overlay, struct entry *entry);

/* Lets a host node follow the host again in the respects that `flags` names. */
void record_disown(struct overlay *overlay, struct node *node, uint32_t flags);

/* A new node for the session, with no names and no row yet; NULL if memory ran out. */
struct node *record_make(struct overlay *overlay, mode_t mode, uid_t uid, gid_t gid);

/* Turns a host node that nothing covers any more into one that the session made. */
void record_adopt(struct overlay *overlay, struct node *node);

/* Whether the node's row says anything but new times. */
bool record_matters(const struct node *node);

/* Takes the rows from a node, and from the directories above it, where they no longer matter. */
void record_prune(struct overlay *overlay, struct node *node);

/* Takes an entry that is not recorded out of the tree, and tells the observer. */
void entry_vanish(struct overlay *overlay, struct entry *entry);
