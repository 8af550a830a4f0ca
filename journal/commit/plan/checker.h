/* checker.h - what the parts of the check for conflicts share. All return 0 or a negative errno. */
#pragma once

#include "journal/commit/host/cursor.h"
#include "journal/commit/host/path_map.h"
#include "journal/commit/plan/conflict.h"

/* From a visitor of tree_walk(): it has seen enough. */
#define SCAN_DONE 2

struct checker {
	struct plan *plan;
	const struct change_list *changes;
	struct cursor host;
	struct path_map vacated; /* host paths whose file the plan deletes or renames */
	struct use_check uses;
	struct error *err;
};

/* conflict.c. `path` may be NULL. The first conflict of a step is the one that stays, as a rule. */
int set_conflict(struct step *step, enum conflict conflict, const char *path);
void note_host_work(struct step *step, int64_t time_ns);
bool is_off_limits(const struct change_list *changes, const char *path);
int checker_read_node(const struct checker *checker, uint64_t id, struct node_row *ret);

/* Whether a host file's time is after `since_ns`, and not from a commit of the session's own. */
bool is_host_work(const struct checker *checker, uint64_t ino, int64_t time_ns, int64_t since_ns);

/* judge.c: one step by itself. */
int judge_step(struct checker *checker, struct step *step);

/* Whether the commit makes the directory above, so that nothing of the host's can be in the way. */
bool parent_is_new(const struct checker *checker, const struct change *change);

/* losses.c: whether replacing the host's file `replaced` with a new inode loses anything. */
int judge_replacement(struct checker *checker, struct step *step,
		      const struct fingerprint *replaced);

/* trees.c: what the host has under a directory that the session removed, or renamed. */
int judge_emptied(struct checker *checker, struct step *step);
int judge_moved(struct checker *checker, struct step *step);

/* ignored.c: each ignored tree as a whole, once its steps have been judged. */
int judge_ignored_trees(struct checker *checker);

/* live.c: whether the host is using one path that the step touches; and that for every step. */
int judge_use(struct checker *checker, struct step *step, const char *path);
int judge_live_files(struct checker *checker);

/* texts.c. A zeroed struct is empty. */
struct texts {
	struct buffer base, host, session;
};

enum merge_base {
	WITH_BASE,
	WITH_READ_BASE, /* what the session read, before the host edit that it wrote over */
	WITHOUT_BASE,
};

/* Gives 1, or 0 if they are not files that may be merged, or there is no such base. */
int texts_read(const struct change_list *changes, const struct step *step,
	       const struct change_side *host, enum merge_base base, struct texts *texts,
	       struct error *err);
void texts_free(struct texts *texts);
#define scoped_texts scoped(texts_free) struct texts

/* The host gets `merged`. Empties that, and perhaps the session's text. */
void step_take_merge(struct step *step, struct texts *texts, struct buffer *merged);
