/* fold.h - gathering the changes that nobody reads one by one. It never affects a commit. */
#pragma once

#include "base/buffer.h"
#include "journal/changes/changes.h"

enum fold_kind {
	FOLD_NONE, /* a change to the project's source */
	FOLD_IGNORED,
	FOLD_DISOWNED, /* ignored only by rules that the session wrote */
	FOLD_GIT,
	FOLD_OUTSIDE,
	FOLD_TEMP,
	FOLD_KINDS,
};

struct fold {
	enum fold_kind kind;
	const char *path; /* the first `length` bytes name what is folded */
	size_t length;
	size_t shared; /* if not 0, it is all of that last name beneath so many bytes of `path` */
	bool is_directory;
	size_t count, conflicts, risky;
	size_t deleted; /* of what is ignored or outside, which git could not bring back */
	unsigned risks;
	const struct change *first;
};

/* A zeroed struct is empty. */
struct folds {
	struct fold *items; /* by kind, and the largest of a kind first */
	size_t count, capacity;
};

/* The fold that a change would go into, with that change as its only member. */
struct fold fold_of(const struct change_list *list, const struct change *change);

/* Adds a fold from fold_of(), in the list's order. Returns 0 or -ENOMEM. */
int folds_add(struct folds *folds, const struct fold *member);

/*
 * Call it once all are added. A lone change outside the workspace then goes by its own path, and
 * many ignored directories of one name, such as __pycache__, become one fold.
 */
void folds_sort(struct folds *folds);

void folds_free(struct folds *folds);

/*
 * Adds what is folded, for a person to read and quoted if need be: relative to
 * `directory` if it is in the workspace, from "~" if it is in the home, and otherwise whole.
 */
int fold_add_name(struct buffer *out, const struct change_list *list, const char *directory,
		  const struct fold *fold);
