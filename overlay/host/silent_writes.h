/*
 * silent_writes.h - finding the host's writes that raise no event in a watched directory: those
 * through a mapping, and through a hard link that lies elsewhere. Private.
 */
#pragma once

#include "overlay/tree/tree.h"

int silent_writes_open(struct overlay *overlay);
void silent_writes_close(struct overlay *overlay);

/* A node has taken in the host's state, or the kernel is about to cache some of its content. */
void silent_writes_note_seen(const struct node *node);
void silent_writes_note_read(struct node *node);

/*
 * Yields. Compares the files that the kernel knows in watched directories with the host's. In a
 * large tree that is only those that are likely to be written so, and the rest within seconds.
 */
void silent_writes_find(struct overlay *overlay);
