/*
 * deliver.h - a session's work as commits: those that it made, and one for the rest of its changes.
 *
 * The plan says which changes those are. If it leaves the repository out, they make one commit on
 * the base. The last commit takes back what the earlier ones hold and the plan does not.
 * A submodule's work is delivered likewise, in its own repository, and the last commit names it.
 */
#pragma once

#include "git/transfer/git.h"
#include "journal/changes/selection.h"

struct git_delivery {
	const struct selection *selection; /* that the plan was made from */
	const char *branch;
	const char *message; /* or NULL */
	bool take_ignored;   /* its commits may hold what the host ignores */
};

/*
 * Turns the plan into one that makes the branch, or moves it forward, and leaves every change in
 * the session. It fills the report's `delivered`. Both add news and notes, and refuse with
 * -ECANCELED.
 */
int git_deliver_branch(struct plan *plan, const struct git_delivery *delivery,
		       const struct git_options *options, struct git_report *report,
		       struct error *err);

/* Writes a bundle that has the branch, and needs the base. It cannot take a submodule's work. */
int git_deliver_bundle(struct plan *plan, const struct git_delivery *delivery, int fd,
		       const struct git_options *options, struct git_report *report,
		       struct error *err);

enum git_detail {
	GIT_DETAIL_PATCH,
	GIT_DETAIL_STAT,
	GIT_DETAIL_NAMES,
};

/* Adds the commits that the host lacks, in every repository, as `git log` shows them. */
int git_show_commits(const struct change_list *list, enum git_detail detail,
		     const struct git_options *options, struct buffer *text, struct error *err);
