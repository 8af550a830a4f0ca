/*
 * collect.h - getting back the chunks that no body uses.
 *
 * There are no counts to keep right. A checkpoint lists each family in which a body has ended or
 * has stopped borrowing, and this works out what the family's rows and open handles still use. The
 * rest is punched out of the files, and a file of which nothing is used is removed. One that a fork
 * links to stays whole until then. It is part of a checkpoint: one at a time.
 */
#pragma once

#include "overlay/store/layer/internal.h"

/* Does nothing unless bodies.has_garbage is set. A failure harms nothing. */
int collect_chunks(struct store *store);
