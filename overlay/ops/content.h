/* content.h - changing a file's size, for attributes.c. Private. */
#pragma once

#include "overlay/ops/ops.h"
#include "overlay/tree/tree.h"

/* In the layer. Yields, and leaves the node recorded. */
int content_truncate(struct overlay *overlay, struct node *node, uint64_t size);

/* Clears setuid, and setgid where it means that, from a recorded file. */
void content_drop_privileges(struct overlay *overlay, struct node *node);
