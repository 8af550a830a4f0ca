/*
 * resolve.h - deciding the conflicts that plan_check() has found.
 *
 * Where both sides edited one text, a decision is only about the hunks that overlap: all the other
 * edits of both sides stay, as with `git merge -X`. Any other conflict is one hunk, the whole path.
 */
#pragma once

#include "journal/changes/text/merge.h"
#include "journal/commit/plan/conflict.h"

/*
 * Decides each conflict as `choice` says for its path, or else by `resolution`. What cannot be
 * decided in that way stays a conflict. -EINVAL if the choice's decisions do not fit the hunks.
 * `choice` may be NULL.
 */
int plan_resolve(struct plan *plan, enum resolution resolution, const struct choice *choice,
		 struct error *err);

/* Fills a zeroed merge and gives 1 if the step's conflict is one of overlapping hunks; else 0. */
int conflict_split(const struct plan *plan, const struct step *step, struct merge *ret,
		   struct error *err);

/* What the host has in the place of the step's base. It borrows from the step. */
struct change_side conflict_host_side(const struct step *step);
