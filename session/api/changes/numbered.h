/* numbered.h - the hunks that a choice names. */
#pragma once

#include "journal/changes/choice.h"
#include "journal/commit/plan/plan.h"
#include "journal/history/discard.h"

/* Gives each step that is chosen in part the content with only those hunks. Accepts NULL. */
int numbered_commit(struct plan *plan, const struct choice *choice, struct error *err);

/* Adds what is left of each file without its chosen hunks, unless the file is selected whole. */
int numbered_discard(const struct change_list *list, const struct choice *choice,
		     struct remainders *remainders, struct error *err);
