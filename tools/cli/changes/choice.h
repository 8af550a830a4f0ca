/* choice.h - which changes a command line means: by its operands, or by the list of --select. */
#pragma once

#include "session/api/changes/review.h"
#include "tools/cli/cli.h"

/* Owns what `options` points to. It must not be moved. */
struct cli_selection {
	struct selection_options options;
	struct choice choice;
	char *directory;
};

/*
 * Completes `options` from the operands, or from `file` unless that is NULL. The file is JSON in
 * the form of `status --json`, and "-" is stdin. Read it before the session is held, since whoever
 * writes it may need the session.
 */
int cli_selection_read(const struct cli_args *args, const char *file,
		       struct cli_selection *selection, struct error *err);

/* Sets where relative paths start, once the session is known. */
int cli_selection_locate(const struct cli_args *args, const struct session *session,
			 struct cli_selection *selection, struct error *err);

void cli_selection_free(struct cli_selection *selection);
#define scoped_cli_selection scoped(cli_selection_free) struct cli_selection

/* After a verb gave `result`: tells of operands that may be slips, and of the review's warnings. */
void cli_selection_remark(const struct cli_args *args, const struct cli_selection *selection,
			  const struct review *review, int result);

/* The value of --expect. */
int review_parse_revision(const char *text, uint64_t *ret, struct error *err);
