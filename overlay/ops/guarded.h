/* guarded.h - the names whose host files the policy keeps out, wholly or in part. Private. */
#pragma once

#include "overlay/ops/ops.h"
#include "overlay/tree/guard.h"

/* Yields. overlay_lookup() for a name whose sight is not clear. */
int guarded_lookup(struct overlay *overlay, struct node *dir, const char *name, enum sight sight,
		   struct lookup_result *ret);

/* Yields. follow_child(), but that a withheld file of the host's leaves the name free. */
int guarded_child(struct overlay *overlay, struct node *dir, const char *name, struct node **ret);

/*
 * Yields. Presents a file of settings without the credentials that the host's holds now, or a
 * withheld file that git has stored, or stops doing so. A copy that the session has edited stays as
 * it is. In presented.c.
 */
int present_screened(struct overlay *overlay, struct node *dir, const char *name);
