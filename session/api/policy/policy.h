/* policy.h - a session's policy: as it is, as it would be, or changed. */
#pragma once

#include "policy/policy.h"
#include "session/state/session.h"

/* Changes in the layer that lie under a grant. They stay there until committed or discarded. */
struct covered {
	size_t count;
	struct buffer first; /* its path */
};

struct policy_query {
	struct policy_request options; /* the workspace and the store count only with no session */
	const char *unpublish;	       /* PORT or HOST:INNER, or NULL */
};

struct policy_result {
	struct policy *policy;
	struct covered covered; /* after a change */
};

/*
 * Gives the session's policy, having changed it by the query's options, if any. With no session, it
 * gives the one that a new session would get with them; and inside a session, that session's own.
 * Fills a zeroed result, which is freed even after a failure.
 */
int api_policy(struct session *session, const struct policy_query *query,
	       struct policy_result *result, struct error *err);

void policy_result_free(struct policy_result *result);

/* Adds to `covered`. A layer that cannot be read has none. */
void covered_count(struct session *session, struct covered *covered);
