/* delivering.h - one repository's part in what deliver.h describes. Private to this folder. */
#pragma once

#include "git/run/pipe.h"
#include "git/transfer/deliver.h"
#include "git/transfer/project.h"
#include "journal/archive/flat.h"

#define LAST_INDEX "last-index" /* in the scratch */

/* What the workspace's repository shares with its submodules'. */
struct shipment {
	const struct git_delivery *delivery;
	struct buffer ref;
	struct flat_list flat;
	struct delivering *parts; /* the workspace's first */

	/* Is given a submodule that has work, and sets its `tip` to what the gitlink is to name. */
	int (*take_submodule)(struct delivering *delivering, const char *gitlink);
};

struct delivering {
	struct project project;
	struct shipment *shipment;
	struct delivering *next;
	char *top; /* the canonical path of its working tree */
	struct oid_text base, own_tip, tip;
	bool has_branch;

	/* The host's git, for the user's filters and name. It writes only to the scratch. */
	struct git git;
	const char *tree, *tree_option; /* holds just the changed files */
	const char *lfs_option;
	struct git_pipe hashes; /* for host_edits.c */
};

#define run_in_tree(delivering, io, ...)                                          \
	git_run(&(delivering)->git, io, (delivering)->project.transfer.err, "-c", \
		"core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", \
		(delivering)->lfs_option, (delivering)->tree_option, __VA_ARGS__)

/* ---- delivering.c ---- */

void shipment_free(struct shipment *shipment);
#define scoped_shipment scoped(shipment_free) struct shipment

/* Adds the workspace's part, without running git. `start` is as project.h has a transfer set. */
int shipment_start(struct shipment *shipment, const struct transfer *start);

/* Adds a submodule's. NULL if the host has no such repository, or the session has replaced it. */
int shipment_add(struct shipment *shipment, const char *top, struct delivering **ret);

/* Sets the base and the tips. -ENODATA if the workspace's has nothing to deliver. */
int delivering_make_commits(struct delivering *delivering);

/* Makes a commit in the user's name, which becomes the tip. Either parent may be NULL. */
int delivering_commit(struct delivering *delivering, const char *tree, const char *message,
		      const char *parent, const char *other_parent);

/* Notes each of the session's branches, and its stash, that has new commits beside the tip. */
int delivering_note_others(struct delivering *delivering);

/* Adds the commits to the news. Refuses those with files that the host ignores, unless asked. */
int delivering_report(struct delivering *delivering);

/* Lines for `git rev-list --stdin`: the commits that neither the base nor a side's remotes have. */
int delivering_list_own(const struct delivering *delivering, enum version side,
			struct buffer *lines);

/* 1 if there is any such commit. */
int delivering_has_own(struct delivering *delivering, enum version side);

/* ---- last_commit.c ---- */

/* Moves `tip` on by a commit of what the session left uncommitted, if that is anything. */
int last_commit_make(struct delivering *delivering);

/* ---- host_edits.c ---- */

/* Rewrites a file in `tree` without them, unless the session's edits overlap. */
int host_edits_take_out(struct delivering *delivering, const struct flat_path *file,
			const struct oid *base_blob);

/* ---- stranded.c ---- */

/* For a submodule that can get no branch: refuses if the session has made commits in it. */
int stranded_refuse(struct delivering *delivering, const char *path, const char *gitlink);

/* ---- large_files.c ---- */

/* Adds to the plan what Git LFS keeps for the commits. */
int large_files_publish(struct delivering *delivering);

/* A bundle cannot hold that: refuses if only the session has some, and notes the rest. */
int large_files_check_bundle(struct delivering *delivering);
