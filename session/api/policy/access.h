/*
 * access.h - granting paths and allowing hosts, and taking them back.
 *
 * Invariants
 *   AC1  What is taken back is gone from every scope that it had: if it was saved, then from all of
 *        the workspace's sessions, and from those to come.
 *   AC2  Taking back fails if another rule would keep the access open, and then changes nothing.
 */
#pragma once

#include "base/string_list.h"
#include "policy/audit/audit.h"
#include "session/api/policy/policy.h"

struct access_request {
	enum audit_kind action; /* AUDIT_GRANT, AUDIT_REVOKE, AUDIT_ALLOW or AUDIT_DISALLOW */
	const char *const
		*targets; /* as they were typed; relative paths start at the current directory */
	size_t target_count;
	bool always;		     /* for all of the workspace's sessions, now and later */
	bool force;		     /* end the commands that hold a revoked path */
	struct policy_request place; /* the workspace and the store; it has no options */
};

struct access_result {
	struct settings rules;	     /* the targets, made canonical */
	bool always;		     /* asked for, or called for by AC1 */
	struct string_list sessions; /* the names of those that were changed */
	struct string_list
		warnings; /* sentences: a grant is inert, or new sessions will still get it */
	struct covered covered;
};

/*
 * `session` may be NULL if the request is for always. Fills a zeroed result, which is freed even
 * after a failure. A session that cannot take a grant does not keep it from the others.
 */
int api_access(struct session *session, const struct access_request *request,
	       struct access_result *result, struct error *err);

/* The same for canonical `rules` in the result, which are to be added for always. */
int access_save(const char *workspace, struct access_result *result, struct error *err);

void access_result_free(struct access_result *result);
#define scoped_access_result scoped(access_result_free) struct access_result
