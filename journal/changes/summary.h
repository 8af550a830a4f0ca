/* summary.h - a change list in a few numbers, or in one line. */
#pragma once

#include "base/buffer.h"
#include "journal/changes/changes.h"

struct change_counts {
	size_t workspace; /* a rename counts here if either end is in the workspace */
	size_t outside, temp;
};

struct change_counts summary_count(const struct change_list *list);

/* The `loss` of the first repository that summary_describe() tells of, or NULL. */
const char *summary_loss(const struct change_list *list);

/*
 * Adds a line such as "2 modified, 214 ignored by git (node_modules/); 96 outside the workspace
 * (~/.npm/)", or "no changes", without a newline and safe for a terminal. It tells of ignored
 * files and of risks if the list has been annotated with them. Returns 0 or -ENOMEM.
 */
int summary_describe(const struct change_list *list, struct buffer *line);
