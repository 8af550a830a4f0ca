/* view.h - the policy that a command line means, inside a session or outside. */
#pragma once

#include "session/api/policy/policy.h"
#include "tools/cli/cli.h"

struct policy_view {
	struct session *session; /* NULL inside one, and in a workspace that has none */
	const char *name;	 /* NULL in a workspace that has none */
	struct policy_result result;
};

/* Fills a zeroed view, having applied the command line's policy options and `unpublish`, if any. */
int policy_view_open(const struct cli_args *args, const char *unpublish, struct policy_view *view,
		     struct error *err);

void policy_view_close(struct policy_view *view);
#define scoped_policy_view scoped(policy_view_close) struct policy_view

void cli_warn_of_covered(const struct covered *covered);

/* For the failure of a verb that was given what the user typed: -EINVAL is a usage error. */
int cli_blame_input(struct error *err);
