/*
 * undo.h - taking something back: an entry of the history, or the work between two revisions.
 *
 * Each verb fills a zeroed result, which is freed even after a failure. Where later work is in the
 * way it fails with -ETXTBSY or -ESTALE, names the paths in the report, and has changed nothing.
 */
#pragma once

#include "journal/history/undo.h" /* for the plain types */
#include "session/api/history/history.h"

struct undo_request {
	struct history_request among;
	uint64_t id;	 /* 0 for the latest commit */
	uint64_t expect; /* if not 0, refuse a commit that was made since this revision */
	bool dry_run, allow_missing;

	/* May be NULL. It is called once the undo has its turn. */
	struct progress (*start_writing)(void *context);
	void *context;
};

struct undo_result {
	struct history_entry
		entry; /* what was to be taken back; its action is 0 until that is known */
	struct undo_report report;
	struct error untidy; /* if its code is set, a failure afterwards that harms nothing */
};

void undo_result_free(struct undo_result *result);
#define scoped_undo_result scoped(undo_result_free) struct undo_result

int api_undo(const struct undo_request *request, struct undo_result *result, struct error *err);

/* Takes back the latest discard. A file that has been changed since stays as it is. */
int api_undiscard(const struct history_request *among, struct undo_result *result,
		  struct error *err);

struct revert_request {
	struct undo_range range; /* an `after` of 0 is the present */
	const char *label;	 /* for the history, as in "step 3" */
	bool dry_run;
};

/* The session may be running. The report's `kept_as` is the entry that undoes the revert. */
int api_revert(struct session *session, const struct revert_request *request,
	       struct undo_result *result, struct error *err);
