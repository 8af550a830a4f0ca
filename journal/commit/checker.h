/* checker.h - what the parts of the check for conflicts share. All return 0 or a negative errno. */
#pragma once

#include "journal/commit/conflict.h"
#include "journal/commit/cursor.h"
#include "journal/commit/path_map.h"

struct checker {
	struct plan *plan;
	const struct change_list *changes;
	const struct check_options *options;
	struct cursor host;
	struct path_map vacated; /* host paths whose file the plan deletes or renames */
	struct error *err;	 /* filled only by the merge */
};

/* conflict.c. `path` may be NULL. The first conflict of a step is the one that stays. */
int set_conflict(struct step *step, enum conflict conflict, const char *path);
bool is_off_limits(const struct change_list *changes, const char *path);

/* judge.c: one step by itself. */
int judge_step(struct checker *checker, struct step *step);

/* losses.c: whether replacing the host's file `replaced` with a new inode loses anything. */
int judge_replacement(struct checker *checker, struct step *step,
		      const struct fingerprint *replaced);

/* trees.c: what the host has under a directory that the session removed, or renamed. */
int judge_emptied(struct checker *checker, struct step *step);
int judge_moved(struct checker *checker, struct step *step);

/* trees.c: each ignored tree as a whole, once its steps have been judged. */
int judge_ignored_trees(struct checker *checker);
