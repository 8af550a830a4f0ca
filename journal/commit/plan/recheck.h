/* recheck.h - what no single file's version shows: work in a tree since the plan was checked. */
#pragma once

#include "journal/commit/plan/plan.h"

/*
 * -ESTALE if the host has changed an ignored tree that the plan changes, or a directory that it
 * renames and whose conflict was not overridden. `own` has what the commit has touched so far.
 */
int plan_recheck_trees(const struct plan *plan, const struct span *own, struct error *err);
