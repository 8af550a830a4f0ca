/*
 * git.h - what the change list and a commit make of git's own files.
 *
 * Use: git_mark_changes() on a new list; git_check_selection() once changes are selected to be
 * committed or discarded; git_adjust_plan() before plan_check().
 *
 * Invariants
 *   GIT1  A repository's objects, refs, HEADs and indexes are committed or discarded together.
 *   GIT2  The host never loses an object, nor the last ref to one.
 *   GIT3  No ref or index is published unless the host then has every object that it needs.
 *   GIT4  A ref that the host has moved is overwritten only by a descendant.
 *   GIT5  What the session wrote is read only by a confined git. Its objects come out as a pack.
 *   GIT6  The user's branch gains nothing that is ignored, or was discarded or left out.
 *   GIT7  Files are committed only onto a history that has the session's base.
 */
#pragma once

#include "journal/changes/changes.h"
#include "journal/commit/plan/plan.h"

/*
 * Turns into CHANGE_NONE what git wrote to no effect: a refreshed index, a lock left behind. Sets
 * the `loss` of each repository that the host would lose, but not of its submodules.
 */
int git_mark_changes(struct change_list *list, struct error *err);

/*
 * GIT1: -EINVAL if only a part of a repository's state is selected. Where all of it is, this
 * selects the unchanged records that go with it.
 */
int git_check_selection(struct change_list *list, struct error *err);

/* For one of the host's repositories that the plan touches. */
struct git_news {
	char *repository; /* its canonical path */
	char *summary;	  /* "3 commits on main, tag v2"; may be empty */
	bool is_loss;	  /* of the whole repository */

	struct string_list commits; /* that the host lacks, the newest first: "NAME SUBJECT" */
	struct string_list unseen;  /* canonical paths that they touch, and no change does */
};

/* Where the session's work starts from. */
struct git_standing {
	char *commit; /* NULL if it has no base; "" on a branch with no commit */
	char *branch; /* NULL if it is on none */
	bool holds;
	bool is_lacking;     /* the host's HEAD does not descend from it */
	size_t host_commits; /* that the host's HEAD has, and it has not */
};

/* Text for the user, as raw bytes. A zeroed struct is empty. */
struct git_report {
	struct git_standing base;
	struct git_delivered {
		char *branch, *commit;
	} delivered; /* see deliver.h */
	struct git_news *news;
	size_t news_count, news_capacity;

	char **notes; /* what does not arrive as the session has it, and what to do about that */
	size_t note_count, note_capacity;
	bool could_sync;	       /* both sides moved a branch that is checked out */
	struct string_list left_trees; /* worktrees that are not committed, quoted for a shell */
	bool has_moved_tree;	       /* among those */

	/* Working trees whose commits stay off the user's branch, as must a gitlink to them. */
	struct string_list unreviewed_trees;

	/* If its code is set, the plan must not be carried out: it conflicts with the host. */
	struct error refusal;
};

void git_report_free(struct git_report *report);
#define scoped_git_report scoped(git_report_free) struct git_report

enum git_purpose {
	GIT_TO_SHOW, /* leaves out the reflogs, and the proof of GIT3 */
	GIT_TO_COMMIT,
};

struct git_options {
	const char *session; /* its name */
	int scratch_fd;	     /* a directory out of every session's reach; "git-*" is used in it */
	enum git_purpose purpose;
};

/*
 * Decides every step that belongs to a repository's state, and adds files and locks to the plan.
 * -EPERM if it is to be committed, and deletes or replaces a repository that was not named.
 */
int git_adjust_plan(struct plan *plan, const struct git_options *options, struct git_report *report,
		    struct error *err);
