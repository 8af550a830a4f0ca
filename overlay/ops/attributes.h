/* attributes.h - a node's extended attributes as they are stored. Private. */
#pragma once

#include "overlay/ops/ops.h"
#include "overlay/tree/tree.h"

/* Fills an empty set, with ids as the host numbers them. Yields. */
int attributes_load_xattrs(struct overlay *overlay, struct node *node, struct buffer *set);

/* NULL for an empty set. */
int attributes_store_xattrs(struct overlay *overlay, const struct buffer *set, struct body **ret);
