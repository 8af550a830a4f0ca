/* small.h - the bytes of a body that has no file of its own: in a draft, or in a pack. */
#pragma once

#include "overlay/store/layer/bodies.h"

/* The range must lie within the body. */
int small_read(struct body *body, void *data, size_t size, uint64_t offset);

/* Sets the size, which is at most SMALL_BYTES_MAX, and then copies `data` to `offset`. */
int small_change(struct body *body, size_t new_size, struct bytes data, size_t offset);

/* Moves the body to a file of its own. */
int small_promote(struct body *body);

/* Moves every draft to a pack. The caller holds content_lock. */
int small_pack_drafts(struct bodies *bodies);

/* Forgets every draft, as the store closes. */
void small_drop_drafts(struct bodies *bodies);
