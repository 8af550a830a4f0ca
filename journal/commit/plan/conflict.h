/*
 * conflict.h - holding a plan against the host as it is now. Nothing here changes the host.
 *
 * `status` makes a plan of all changes, checks it, and calls plan_mark_conflicts().
 */
#pragma once

#include "journal/commit/plan/plan.h"

enum merge_outcome {
	MERGE_CLEAN,
	MERGE_OVERLAPS, /* the result has conflict markers, labelled "host" and "session" */
	MERGE_BINARY,	/* one of the three is not text: there is no result */
};

enum resolution {
	RESOLVE_STOP,
	RESOLVE_MARKERS, /* where both sides are text */
	RESOLVE_SESSION, /* where the layer has all that it takes, and the policy allows */
	RESOLVE_HOST,
};

struct check_options {
	/* merge_text(), which this library cannot call by name. */
	int (*merge)(const struct buffer *base, const struct buffer *host,
		     const struct buffer *session, struct buffer *merged, struct error *err);
	enum resolution resolution;
};

/*
 * Judges each FATE_APPLY step that is not yet `checked`. It may find a conflict, find that both
 * sides agree (FATE_AGREE), or merge (CONTENT_MERGED). What `resolution` settles is no conflict.
 */
int plan_check(struct plan *plan, const struct check_options *options, struct error *err);

/* What a conflict is reported as: its own path, or the ignored tree that it is a part of. */
const struct change *conflict_subject(const struct step *step);

/* The next step after `previous`, which may be NULL, that has a conflict of its own. */
const struct step *plan_next_conflict(const struct plan *plan, const struct step *previous);
size_t plan_count_conflicts(const struct plan *plan);

/* Sets `conflict` on the records of the steps that have one. */
void plan_mark_conflicts(const struct plan *plan);

/* A fixed word for JSON, as in "both_edited", and a phrase for people. */
const char *conflict_name(enum conflict conflict);
const char *conflict_describe(enum conflict conflict);
