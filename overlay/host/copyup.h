/*
 * copyup.h - bringing a host file's content into the layer, and keeping its base. Private.
 *
 * Except where it says otherwise each call may yield, so the node must be held.
 */
#pragma once

#include "overlay/tree/tree.h"

#define KEEP_ALL UINT64_MAX

/* Keeps others from changing a node's content, and from reading its body. */
void content_lock(struct overlay *overlay, struct node *node);
void content_unlock(struct hold *locked);
#define scoped_content_lock(overlay, node)                                           \
	scoped(content_unlock) maybe_unused struct hold locked_ = { overlay, node }; \
	content_lock(overlay, node)

/*
 * Records a node that is no directory and makes it own its content, unless it does already. The
 * caller has the content lock, and needs only the first `keep` bytes. The result is an unchanged
 * copy, which shares its body with its base, except where a large file is cut short.
 */
int copy_up(struct overlay *overlay, struct node *node, uint64_t keep);

/* Copies a recorded node's content in the background. Does not yield. */
int copy_up_later(struct overlay *overlay, struct node *node);

/* With the tree unlocked, and `closing` set. */
void copier_close(struct overlay *overlay);

/* Keeps the content of a small host file that is about to be, or has been, replaced, if it can. */
void base_keep(struct overlay *overlay, struct node *node);

/* Spares base_note_read() a wait with the tree locked. */
void base_outwait_tick(struct overlay *overlay, const struct node *node);

/* ---- These do not yield. Some may wait for one tick of the clock. ---- */

/* The session is reading a node's content. */
void base_note_read(struct overlay *overlay, struct node *node);

/* Settles a recorded node's base, before the session overwrites or removes its content. */
void base_fix(struct overlay *overlay, struct node *node);

/* Whether a file is a copy that lies in its place, with nothing changed but perhaps its times. */
bool node_is_mere_copy(const struct node *node);

/* After that: the bytes from `offset` on are being changed or removed. */
void base_note_overwrite(struct overlay *overlay, struct node *node, uint64_t offset);
