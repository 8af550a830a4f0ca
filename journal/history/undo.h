/*
 * undo.h - taking back an entry of the history, or the work between two revisions of a layer.
 *
 * All of these need the commit lock. They merge text that has been edited since. Where other later
 * work is in the way, they give -ETXTBSY with the paths in the report, and have changed nothing.
 * -ESTALE means the same of a repository, or of an edit that came during the undo.
 */
#pragma once

#include "journal/commit/publish/history.h"
#include "journal/commit/publish/progress.h"

struct undo_options {
	bool only_try;
	bool allow_missing; /* a file that a commit wrote may have been removed since */
	bool keep_later;    /* a discarded file that has been changed since stays as it is */
	bool is_kept;	    /* the undo of a commit becomes an entry itself */
	struct progress progress;
};

/* A zeroed struct is empty. */
struct undo_report {
	struct string_list conflicts, merged;
	struct string_list paths; /* that would change; for `only_try`, and a revert */

	struct amend_snapshot_name snapshot; /* has what could not return to the layer; or "" */
	uint64_t kept_as;		     /* the id of the undo's own entry, or 0 */
	struct error warning;		     /* if its code is set, something to tell the user */
};

/* Puts each list of paths in order, with none twice. */
void undo_report_sort(struct undo_report *report);
void undo_report_free(struct undo_report *report);

/* For an entry that changed the host. `history` is as it is under the lock. */
int undo_published(const struct commit_session *session, const struct history *history,
		   const struct history_entry *entry, const struct undo_options *options,
		   struct undo_report *report, struct error *err);

/* For one that changed only the layer. */
int undo_in_layer(const struct commit_session *session, const struct history_entry *entry,
		  const struct undo_options *options, struct undo_report *report,
		  struct error *err);

/* What happened in a layer from one held revision to another. */
struct undo_range {
	uint64_t before, after;
	const char *const *paths; /* only at or under these canonical ones; NULL for all */
	size_t path_count;
};

/* Takes that work out of the layer, and adds an entry HISTORY_REVERT with that label. */
int undo_revert(const struct commit_session *session, const struct undo_range *range,
		const char *label, const struct undo_options *options, struct undo_report *report,
		struct error *err);
