/* numbered.h - the hunks that --select names. They count from 1, in the order of `diff`. */
#pragma once

#include <jansson.h>

#include "journal/commit/plan/plan.h"
#include "journal/history/discard.h"

/* Gives the steps that `hunks` has, by path, the content with only those hunks. */
int numbered_commit(struct plan *plan, const json_t *hunks, struct error *err);

/* Adds what is left of each file without those hunks, unless the file is selected whole. */
int numbered_discard(const struct change_list *list, const json_t *hunks,
		     struct remainders *remainders, struct error *err);
