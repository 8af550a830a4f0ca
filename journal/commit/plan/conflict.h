/*
 * conflict.h - holding a plan against the host as it is now. Nothing here changes the host.
 *
 * `status` makes a plan of all changes, checks it, and calls plan_mark_conflicts().
 */
#pragma once

#include "journal/commit/plan/plan.h"

/*
 * Judges each FATE_APPLY step that is not yet `checked`. It may find a conflict, find that both
 * sides agree (FATE_AGREE), or merge (CONTENT_MERGED).
 */
int plan_check(struct plan *plan, struct error *err);

/* What a conflict is reported as: its own path, or the tree that it is a part of. */
const struct change *conflict_subject(const struct step *step);

/* The next step after `previous`, which may be NULL, that has a conflict of its own. */
const struct step *plan_next_conflict(const struct plan *plan, const struct step *previous);
size_t plan_count_conflicts(const struct plan *plan);

/* For such a step: who uses the path, if that is the conflict and can be told; else NULL. */
const struct file_user *conflict_user(const struct plan *plan, const struct step *step);

/* For such a step: text that stays the same until the host changes its side again. */
struct conflict_stamp {
	char text[96];
};
struct conflict_stamp conflict_stamp(const struct plan *plan, const struct step *step);

/* Sets `conflict` on the records of the steps that have one. */
void plan_mark_conflicts(const struct plan *plan);

/* A fixed word for JSON, as in "both_edited", and a phrase for people. */
const char *conflict_name(enum conflict conflict);
const char *conflict_describe(enum conflict conflict);
