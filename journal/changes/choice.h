/*
 * choice.h - changes that a program has listed one by one, and perhaps only some of their hunks.
 *
 * A path is no pattern, so no name can stand for another, and any number of them is cheap.
 */
#pragma once

#include "base/buffer.h"
#include "journal/changes/changes.h"

/* How a conflict is decided. */
enum resolution {
	RESOLVE_STOP,
	RESOLVE_MARKERS, /* where both sides are text */
	RESOLVE_SESSION, /* where the layer has all that it takes, and the policy allows */
	RESOLVE_HOST,
	RESOLVE_BOTH, /* one hunk only: the host's lines, then the session's */
	RESOLVE_TEXT, /* one hunk only */
};

struct decision {
	enum resolution how; /* neither RESOLVE_STOP nor RESOLVE_MARKERS */
	struct buffer text;
};

struct chosen {
	char *path;
	size_t *hunks; /* ascending, from 1, in the order of a patch; NULL for the whole change */
	size_t hunk_count;

	/* If the path conflicts: a decision for each hunk that does, or else one resolution. */
	struct decision *decisions;
	size_t decision_count;
	enum resolution resolution;
	char *stamp; /* of the conflict that these are for, or NULL */
};

/* Owns all that it points to. A zeroed struct is empty. */
struct choice {
	struct chosen *items;
	size_t count, capacity;
};

/* Adds a zeroed item, or gives NULL if memory ran out. Call choice_sort() after the last. */
struct chosen *choice_add(struct choice *choice);

/* -EINVAL if a path is listed twice, in ways that may differ. */
int choice_sort(struct choice *choice, struct error *err);

void choice_free(struct choice *choice);

/* Accepts NULL. */
const struct chosen *choice_find(const struct choice *choice, const char *path);

/* -ENOENT if a chosen path has no change. Accepts NULL. */
int choice_check(const struct choice *choice, const struct change_list *list, struct error *err);
