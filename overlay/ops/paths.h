/* paths.h - where in the session's tree an operation is about to act. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

struct node;
struct overlay;

/*
 * Adds the path of a node, or of `name` in it if that is not NULL. *ret_taken says whether a name
 * that has been looked up holds anything. -ESTALE for a node that has no name left.
 */
int overlay_session_path(struct overlay *overlay, const struct node *node, const char *name,
			 struct buffer *path, bool *ret_taken);
