/*
 * conflict.h - holding a plan against the host as it is now. Nothing here changes the host.
 *
 * `status` makes a plan of all changes, checks it, and reads each step's `conflict`.
 */
#pragma once

#include "journal/commit/plan.h"

struct merge_input {
	struct buffer base, host, session;
};

struct check_options {
	/*
	 * Merges three versions of a file into the empty `ret`. Returns 0 if that was clean, 1 if
	 * `ret` has conflict markers, -EILSEQ for what is not text, or another negative errno.
	 */
	int (*merge)(const struct merge_input *input, struct buffer *ret);
};

/*
 * Judges each FATE_APPLY step that is not yet `checked`. It may find a conflict, find that both
 * sides agree (FATE_AGREE), or merge (CONTENT_MERGED).
 */
int plan_check(struct plan *plan, const struct check_options *options, struct error *err);

/* A fixed word for JSON, as in "both_edited", and a phrase for people. */
const char *conflict_name(enum conflict conflict);
const char *conflict_describe(enum conflict conflict);
