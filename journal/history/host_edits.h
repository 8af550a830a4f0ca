/* host_edits.h - what the host has done, since a commit, to the paths that it wrote. Private. */
#pragma once

#include "journal/history/undo.h"

/* A text that the commit replaced and the host has edited since. */
struct merged_text {
	size_t op;	  /* that displaced the earlier version, which `text` is to stand in for */
	const char *path; /* where the commit put its own; borrowed */
	struct buffer text;   /* the earlier version with the host's edit */
	struct buffer edited; /* the committed one with it */
};

/* The caller sets the first six. A struct with only those set may be freed. */
struct host_edits {
	const struct commit_session *session;
	const struct undo_options *options;
	struct undo_report *report;
	const struct buffer *repositories;
	int dir_fd;   /* the commit's */
	bool is_undo; /* the script is an undo's, which set its attributes first */

	bool is_first_format; /* of the commit's journal, and so of `repositories` */
	struct merged_text *merges;
	size_t merge_count, merge_capacity;
	struct string_list moved_paths; /* for `merges` to point to */
	bool may_have_built;		/* from what the commit wrote */
};

/*
 * Holds a published script against the host, and changes only the script: each operation's `in`
 * becomes what is there now. -ETXTBSY if an edit cannot be merged.
 */
int host_edits_check(struct host_edits *edits, struct script *script, struct error *err);
void host_edits_free(struct host_edits *edits);
