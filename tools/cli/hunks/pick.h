/* pick.h - choosing what to commit hunk by hunk, with the keys of `git add -p`. */
#pragma once

#include "git/transfer/git.h"
#include "journal/commit/plan/plan.h"

/*
 * Asks about each FATE_APPLY step, showing it on stdout and reading a line from stdin, which need
 * not be a terminal. What is declined becomes FATE_KEEP, with all that needs it; a file taken in
 * part gets CONTENT_PARTIAL. Call it before git_adjust_plan() and plan_check(). `git` says
 * what the repositories have gained.
 */
int pick_hunks(struct plan *plan, const struct git_report *git, struct error *err);

/* Whether a part of the change can be taken, provided that both sides are text. */
bool pick_can_split(const struct change *change);

/* Reads both sides, and says whether the change is one that has hunks. */
bool pick_read_texts(const struct change_list *list, const struct change *change,
		     struct buffer *old, struct buffer *new);
