/*
 * held.h - the changes that a plain commit holds back, while it takes the rest.
 *
 * Invariants
 *   HB1  Nothing ignored that the host has is changed or removed, unless it is regenerable.
 *   HB2  No setting that makes an agent, an editor or scratchfs do more reaches the host.
 *   HB3  No symlink reaches the host without a target that only the session has.
 *   HB4  Nothing goes over a file that the policy kept from the session.
 *   HB5  An ignored tree is held whole, and so is whatever needs a held change.
 *
 * Naming a change lifts the first three. So does naming an ignored directory, or one such as
 * ".claude", for what it holds.
 */
#pragma once

#include "journal/changes/changes.h"

enum held_scope {
	HELD_IN_WORKSPACE,
	HELD_OUTSIDE_TOO,
	HELD_AMONG_SELECTED, /* only here does naming count */
};

struct held_rules {
	enum held_scope scope;
	bool take_ignored; /* lifts HB1 */
	bool take_risky;   /* lifts HB2 and HB3 */
};

/* Sets every record's `held`. The list has its ignore marks and risks. */
int held_mark(struct change_list *list, const struct held_rules *rules, struct error *err);

/* HB4, for a change in any place. */
bool held_covers_hidden_file(const struct change_list *list, const struct change *change);

static inline bool change_is_held(const struct change *change)
{
	return change->held && change->kind != CHANGE_NONE;
}

/* One line of a report: a held change, or an ignored tree with too many to name. */
struct held_item {
	const struct change *change; /* in a tree, one that has a reason of its own */
	size_t length;		     /* of the part of its path that is meant */
	size_t count, deleted;
	size_t end;	  /* the index after its last record */
	size_t named_end; /* up to this index, changes are named one by one */
};

/* Steps a zeroed item through the held changes, but for directories that only go with theirs. */
bool held_next(const struct change_list *list, struct held_item *item);

/* The word in JSON, and a few for a person. */
const char *held_name(enum held_reason reason);
const char *held_description(enum held_reason reason);
