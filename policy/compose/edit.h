/* edit.h - the explicit changes by which a user widens or tightens an existing policy. */
#pragma once

#include "policy/policy.h"

/* A zeroed struct changes nothing. */
struct policy_edit {
	struct settings added, removed;
};

void policy_edit_free(struct policy_edit *edit);
#define scoped_policy_edit scoped(policy_edit_free) struct policy_edit

/*
 * Fills a zeroed edit from the request's options, and from nothing else. A --show takes away the
 * hides of exactly that path, and a --hide the shows.
 */
int policy_edit_from_options(const struct policy *policy, const struct policy_request *request,
			     struct policy_edit *edit, struct error *err);

/* Has the edit remove the publication HOST:INNER, or those with PORT at either end. */
int policy_edit_unpublish(const struct policy *policy, const char *text, struct policy_edit *edit,
			  struct error *err);

/* Gives the edited policy, which follows the host's mounts and symlinks as they are now. */
int policy_edit_apply(const struct policy *policy, const struct policy_edit *edit,
		      struct policy **ret, struct error *err);

/* Whether they hold the same settings. */
bool policy_equal(const struct policy *a, const struct policy *b);

/* The option, without dashes, for a difference that a running session cannot take; else NULL. */
const char *policy_needs_restart(const struct policy *policy, const struct policy *next);
