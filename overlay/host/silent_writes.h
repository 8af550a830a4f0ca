/*
 * silent_writes.h - finding the host's writes that raise no event in a watched directory: those
 * through a mapping, and through a hard link that lies elsewhere. Private.
 */
#pragma once

#include "overlay/tree/tree.h"

/* The kernel is about to cache some of a host file's content. */
void silent_writes_note_read(struct node *node);

/* Yields. Compares each file that the kernel knows in a watched directory with the host's. */
void silent_writes_find(struct overlay *overlay);
