/*
 * selection.h - choosing changes by the paths and flags of a command line.
 *
 * Patterns are git's: relative to the current directory; a directory stands for all beneath it;
 * `*`, `?` and `[]` match slashes too. With no pattern the scope is the workspace. A pattern may
 * reach outside it, but into a temp directory only if it starts there.
 */
#pragma once

#include "base/string_list.h"
#include "journal/changes/choice.h"

enum selection_scope {
	SCOPE_WORKSPACE,
	SCOPE_OUTSIDE,	  /* the workspace and the rest, but for temp directories */
	SCOPE_EVERYTHING, /* temp directories too */
};

/* What is selected besides the changes that match. */
enum selection_closure {
	SELECT_MATCHES,	      /* nothing: to show them */
	SELECT_PREREQUISITES, /* what they need: to commit them */
	SELECT_DEPENDENTS,    /* what needs them: to discard them */
};

/* For changes that are to leave the machine. Neither kind takes a credential of git's. */
enum selection_sharing {
	SHARE_NOTHING, /* they stay here, so nothing is left out */
	SHARE_SOURCE,  /* what either side's git ignores goes only if it or its tree is named */
	SHARE_IGNORED_TOO,
};

struct selection_options {
	const char *directory; /* canonical: what relative patterns start from */
	const char *const *paths;
	size_t path_count;
	const char *const *excludes;
	size_t exclude_count;

	/* In place of `paths`: these very paths and nothing beneath. Borrowed, and may be NULL. */
	const struct choice *choice;
	bool only_whole; /* of those, only the ones that name no hunks */

	/* If it is not empty, only what is at or beneath one of these. Sorted, and borrowed. */
	const struct string_list *within;

	/* It is for the session's own eyes: what the policy hides is left out, and none counts as
	 * seen. */
	bool from_inside;

	enum selection_scope scope; /* where there are no paths */
	bool skip_ignored;	    /* the list's `ignored_length` must have been filled */
	enum selection_closure closure;
	enum selection_sharing sharing;
};

struct selection;

/* Copies what it needs. */
int selection_new(const struct selection_options *options, struct selection **ret,
		  struct error *err);
void selection_free(struct selection *selection);

static inline void selection_free_at(struct selection **selection)
{
	selection_free(*selection);
}
#define scoped_selection scoped(selection_free_at) struct selection

/*
 * Sets `selected` and `named` on every record, CHANGE_NONE ones too. A rename matches a pattern by
 * either end, and an exact path by its new one.
 *
 * With SELECT_PREREQUISITES, a change that needs an excluded one is left out too. It fails with
 * -EXDEV rather than let a rename or a link carry the commit to a path outside the workspace that
 * was not asked for. With any closure but SELECT_MATCHES, a path that matches no change is -ENOENT.
 */
int selection_apply(const struct selection *selection, struct change_list *list, struct error *err);

/* Whether one of the options' `excludes` matches a change at all. */
bool selection_exclude_matches(const struct selection *selection, const struct change_list *list,
			       size_t index);

/* Whether the patterns and the scope take in this path, which need have no record. */
bool selection_covers(const struct selection *selection, const struct change_list *list,
		      const char *path);

/* Whether no exclude matches the path. */
bool selection_allows(const struct selection *selection, const struct change_list *list,
		      const char *path);

/* Whether `sharing` lets a host file go, which a renamed directory took to `path`. */
bool selection_shares_moved(const struct selection *selection, const struct change_list *list,
			    const struct change_side *file, const char *path);
bool selection_shares_change(const struct selection *selection, const struct change_list *list,
			     const struct change *change);

/* selection_covers() for a change, of which it reads the paths, the type and `ignored_length`. */
bool selection_matches(const struct selection *selection, const struct change_list *list,
		       const struct change *change);
