/* view.h - the policy that a command reports on, from outside a session or inside one. */
#pragma once

#include <jansson.h>

#include "policy/policy.h"
#include "session/state/session.h"
#include "tools/cli/cli.h"

struct policy_view {
	struct policy *policy;
	struct session *session; /* NULL inside, and where the workspace has none */
	const char *name;	 /* NULL where there is none */
};

/*
 * Fills a zeroed view. Inside a session it is that session's policy; in a workspace without
 * sessions, the one that a new session would get.
 */
int policy_view_open(const struct cli_args *args, struct policy_view *view, struct error *err);
void policy_view_close(struct policy_view *view);
#define scoped_policy_view scoped(policy_view_close) struct policy_view
