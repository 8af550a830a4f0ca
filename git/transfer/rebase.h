/*
 * rebase.h - the first half of a sync: what the session's repository is to become.
 *
 * That is what the host's would be after a commit, had the session's commits been made on the
 * host's HEAD. Git works it out in the host's replica; git/base/base.h has the other half.
 */
#pragma once

#include "git/base/base.h"
#include "git/transfer/git.h"

/* A zeroed struct is empty. */
struct git_rebase {
	struct base_sync sync; /* its stamp, directory and removals */
	size_t moved;	       /* commits */
	size_t unmoved;	       /* from the first that conflicts: with markers, they are undone */
	struct string_list conflicts; /* canonical paths */
	struct git_report report;
	struct project *project;
};

/* Set `sync.with_markers`: without it, a conflict ends the work. -ECANCELED is a refusal. */
int git_rebase(const struct change_list *list, const struct git_options *options,
	       struct git_rebase *rebase, struct error *err);

/* Until then, `sync.directory` exists. */
void git_rebase_free(struct git_rebase *rebase);
