/* grants.h - what a session may write to on the host, and the hosts that it may connect to. */
#pragma once

#include "policy/compose/grants.h"
#include "session/state/session.h"

enum grant_scope {
	SCOPE_SESSION,	  /* this one alone */
	SCOPE_ALWAYS,	  /* saved for the workspace's sessions, now and later */
	SCOPE_CONFIGURED, /* by config.ini or a profile, which only the user edits */
};

struct grant_row {
	const struct setting *rule; /* its operand is the path or the host */
	enum grant_scope scope;
	const char *origin;
	enum grant_kind kind; /* of a path */
};

struct grants_result {
	struct grant_row *paths, *hosts; /* one row for each, however often it was given */
	size_t path_count, host_count;
	struct settings saved;
};

/*
 * `policy` is the session's, from api_policy(), and `session` may be NULL as it may there. Fills a
 * zeroed result, which borrows from the policy and is freed even after a failure.
 */
int api_grants(struct session *session, const struct policy *policy, struct grants_result *result,
	       struct error *err);

void grants_result_free(struct grants_result *result);
#define scoped_grants_result scoped(grants_result_free) struct grants_result

/* "session", "always" or "configured". */
const char *grant_scope_name(enum grant_scope scope);
