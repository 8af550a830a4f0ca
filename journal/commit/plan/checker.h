/* checker.h - what the parts of the check for conflicts share. All return 0 or a negative errno. */
#pragma once

#include "journal/commit/host/cursor.h"
#include "journal/commit/host/path_map.h"
#include "journal/commit/plan/conflict.h"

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
int checker_read_node(const struct checker *checker, uint64_t id, struct node_row *ret);

/* Whether a host file's time is after `since_ns`, and not from a commit of the session's own. */
bool is_host_work(const struct checker *checker, int64_t time_ns, int64_t since_ns);

/* judge.c: one step by itself. */
int judge_step(struct checker *checker, struct step *step);

/* losses.c: whether replacing the host's file `replaced` with a new inode loses anything. */
int judge_replacement(struct checker *checker, struct step *step,
		      const struct fingerprint *replaced);

/* trees.c: what the host has under a directory that the session removed, or renamed. */
int judge_emptied(struct checker *checker, struct step *step);
int judge_moved(struct checker *checker, struct step *step);

/* ignored.c: each ignored tree as a whole, once its steps have been judged. */
int judge_ignored_trees(struct checker *checker);
