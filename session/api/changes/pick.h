/*
 * pick.h - choosing what to commit, one question at a time.
 *
 * An edited text file is offered hunk by hunk. Any other change is one question, and so is all of a
 * git directory or of an ignored tree. A directory goes with what it holds.
 */
#pragma once

#include "session/api/changes/review.h"

enum pick_subject {
	PICK_HUNKS,
	PICK_CHANGE,
	PICK_IGNORED_TREE,
	PICK_REPOSITORY,
};

struct pick_question {
	enum pick_subject subject;
	const struct change_list *list;
	const struct change *change; /* or the top of the tree */
	struct hunks *hunks;	     /* PICK_HUNKS */
	struct buffer *chosen;	     /* PICK_HUNKS: gets the old text with what is accepted */
	const struct buffer *patch;  /* PICK_CHANGE; may be empty */
	size_t count;		     /* of the changes in a tree */
	const char *news;	     /* of a repository, as in "3 commits on main"; may be empty */
};

struct pick_answer {
	bool accepted; /* but for PICK_HUNKS */
	bool is_last;  /* all that follows is declined */
};

typedef int pick_fn(void *context, const struct pick_question *question, struct pick_answer *ret,
		    struct error *err);

/*
 * Asks about each FATE_APPLY step. What is declined becomes FATE_KEEP, with all that needs it; a
 * file taken in part gets CONTENT_PARTIAL. Call it before git_adjust_plan() and plan_check().
 * `git` says what the repositories have gained.
 */
int pick_from_plan(struct plan *plan, const struct git_report *git, pick_fn *ask, void *context,
		   struct error *err);

/* Whether a part of the change can be taken, provided that both sides are text. */
bool pick_can_split(const struct change *change);

/* Reads both sides, and says whether the change is one that has hunks. */
bool pick_read_texts(const struct change_list *list, const struct change *change,
		     struct buffer *old, struct buffer *new);
