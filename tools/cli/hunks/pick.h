/* pick.h - choosing what to commit hunk by hunk, with the keys of `git add -p`. */
#pragma once

#include <jansson.h>

#include "journal/commit/plan.h"

/*
 * Asks about each FATE_APPLY step, showing it on stdout and reading a line from stdin, which need
 * not be a terminal. What is declined becomes FATE_KEEP, with all that needs it; a file taken in
 * part gets CONTENT_PARTIAL. Call it before git_adjust_plan() and plan_check().
 */
int pick_hunks(struct plan *plan, struct error *err);

/* Whether a part of the change can be committed, provided that both sides are text. */
bool pick_can_split(const struct change *change);

/* Without asking: takes the hunks whose numbers, from 1, are in an array that is not empty. */
int pick_numbered_hunks(const struct plan *plan, struct step *step, const json_t *numbers,
			struct error *err);
