/*
 * absorb.h - making the tree agree with what a look at the host found. Private.
 *
 * What the session has not changed takes on the host's state, and the observer is told. What it
 * has changed stays as it is, with its base, for a commit to find the conflict. Nothing yields.
 */
#pragma once

#include "overlay/tree/tree.h"

enum absorb_need {
	ABSORB_NAME, /* that the name exists */
	ABSORB_NODE, /* and a node for it */
};

/* `dir` has its entries loaded. */
int absorb_name(struct overlay *overlay, struct node *dir, const char *name,
		const struct probe *probe, enum absorb_need need);

/* The probe is of the node's own origin, and found something of its type. */
void absorb_node(struct overlay *overlay, struct node *node, const struct probe *probe);

/* Has all that is cached of a directory compared with the host again, by follow_rescans(). */
void absorb_later(struct overlay *overlay, struct node *dir);

/*
 * A look at one name vouches for the node, but the host may have given another to a new file. So
 * their directories are compared with the host later. `looked_at` may be NULL.
 */
void absorb_doubt_other_names(struct overlay *overlay, const struct node *node,
			      const struct entry *looked_at);

/* For a loaded entry in place: whether the session took its file's other name, the origin, away. */
bool entry_should_be_origin(const struct entry *entry);
