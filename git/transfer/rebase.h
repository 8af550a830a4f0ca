/*
 * rebase.h - the first half of a sync: what the session's repository is to become.
 *
 * That is what the host's would be after a commit, had the session's commits been made on the
 * host's HEAD. Git works it out in the host's replica; git/base/base.h has the other half.
 */
#pragma once

#include "git/base/base.h"
#include "git/transfer/git.h"

/* Set `with_markers`, and zero the rest. Without it, a conflict ends the work. */
struct git_rebase {
	bool with_markers;

	struct rebased_tree {
		struct tree_sync sync;
		struct project *project;
		struct buffer removed;
	} * trees; /* one for each of `paths` */
	struct string_list paths;

	size_t moved;	/* commits */
	size_t unmoved; /* from the first that conflicts: with markers, they are undone */
	struct string_list conflicts; /* canonical paths */
	struct git_report report;
};

/* For the workspace, and each working tree in it that has a base. -ECANCELED is a refusal. */
int git_rebase(const struct change_list *list, const struct git_options *options,
	       struct git_rebase *rebase, struct error *err);

/* Until then, each `sync.directory` exists. */
void git_rebase_free(struct git_rebase *rebase);
