/* load.h - a session's change list, made ready in the same way for every command that uses it. */
#pragma once

#include "git/transfer/git.h"
#include "journal/changes/selection.h"
#include "session/client/layer.h"
#include "tools/cli/cli.h"

/* A zeroed struct is closed. Callers only read the fields. */
struct review {
	struct layer *layer;
	struct policy *policy;
	struct change_list *list; /* without git's noise, with ignore marks and risks */

	/* Set by review_select() */
	struct selection *selection;
	char *directory; /* canonical: what the user's relative paths start from */
};

/* Opens the layer and lists its changes. Borrows the session. Close it even after a failure. */
int review_open(struct session *session, enum session_access access, struct review *review,
		struct error *err);
void review_close(struct review *review);
#define scoped_review scoped(review_close) struct review

/* As review_open(), between two snapshots. NULL stands for the base, and for the present. */
int review_open_span(struct session *session, const char *from, const char *to,
		     struct review *review, struct error *err);

/*
 * Selects by the command's operands, which stand in for the directory and paths of `options`.
 * It replaces any earlier selection.
 */
int review_select(struct review *review, const struct cli_args *args,
		  const struct selection_options *options, struct error *err);

/* shown_record(). A failure is only a warning: it can make a commit refuse, and nothing worse. */
void review_record_shown(const struct review *review);

/* Sets the `conflict` of each change, and fills a zeroed `git`. A failure is only a warning. */
void review_mark_conflicts(const struct review *review, struct git_report *git);

/* The value of --expect. */
int review_parse_revision(const char *text, uint64_t *ret, struct error *err);

/* Refuses unless the selected changes are those that `revision` showed. 0 expects nothing. */
int review_expect(const struct review *review, uint64_t revision, struct error *err);
