/*
 * review.h - a session's change list, made ready in the same way for every verb that uses it.
 *
 * The headers below are those of the plain types that the verbs' results hold.
 */
#pragma once

#include "git/transfer/git.h"
#include "journal/changes/content.h"
#include "journal/changes/fold.h"
#include "journal/changes/held.h"
#include "journal/changes/risks.h"
#include "journal/changes/selection.h"
#include "journal/changes/substitutes.h"
#include "journal/changes/summary.h"
#include "journal/changes/text/hunk_edit.h"
#include "journal/changes/text/patch.h"
#include "journal/commit/plan/resolve.h"
#include "policy/audit/audit.h"
#include "session/client/layer.h"

/* A zeroed struct is closed. Callers only read the fields. */
struct review {
	struct layer *layer, *from_layer;
	struct substitutes held, from_held; /* only between two sessions */
	struct policy *policy;
	struct change_list
		*list; /* without git's noise, with ignore marks, risks, and what is held */

	/* Set by review_select() */
	struct selection *selection;
	const char *directory; /* canonical: what the user's relative paths start from */

	bool from_inside;
	bool is_whole; /* no path was named */

	/* Each is for the user if its code is set. Neither fails a verb. */
	struct error unrecorded; /* by review_record_shown(): a later commit may refuse */
	struct error unforeseen; /* by review_foresee(): conflicts are not marked */
};

/* Opens the layer and lists its changes. Borrows the session. Close it even after a failure. */
int review_open(struct session *session, enum session_access access, struct review *review,
		struct error *err);
void review_close(struct review *review);
#define scoped_review scoped(review_close) struct review

/* Lets the session go. The list can still be named and counted, but no content read. */
void review_release_layer(struct review *review);

/* A state of a session: a snapshot, or else a revision that something holds. */
struct review_point {
	const char *snapshot;
	uint64_t revision;
};

/* A zeroed `from` is the base, and a zeroed `to` the present. */
struct review_span {
	struct review_point from, to;
	struct session
		*from_session; /* another of the workspace: `from` is its state, or its present */
};

/* As review_open() for reading, between two states. */
int review_open_span(struct session *session, const struct review_span *span, struct review *review,
		     struct error *err);

/*
 * Replaces any earlier selection, and borrows what `options` points to. With no directory, paths
 * start from the workspace. What is not selected no longer counts as held.
 */
int review_select(struct review *review, const struct selection_options *options,
		  struct error *err);

/* Records the selected changes as seen. */
void review_record_shown(struct review *review);

/* Records the plan's conflicts among the selected changes as seen with `revision`. */
void review_record_conflicts(struct review *review, const struct plan *plan, uint64_t revision);

/* Sets the `conflict` of each change, records those as seen, and fills a zeroed `git`. */
void review_foresee(struct review *review, struct git_report *git);

/* Refuses unless the selected changes are those that `revision` showed. 0 expects nothing. */
int review_expect(const struct review *review, uint64_t revision, struct error *err);

struct line_counts {
	size_t added, removed;
};

/*
 * For a list from changes_load(), which it annotates: the lines of the workspace's source files.
 * What git ignores, and files past the first 64 MiB, are not counted.
 */
int review_count_lines(struct change_list *list, struct line_counts *ret, struct error *err);

/* Records "3 changes" in the session's audit log. A failure only fills `warning`. */
void audit_changes(const struct session *session, enum audit_kind kind, uint64_t count,
		   struct error *warning);
