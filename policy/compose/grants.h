/* grants.h - the paths that a policy passes through to the host, and how each gets there. */
#pragma once

#include "policy/policy.h"

enum grant_kind {
	GRANT_BIND,   /* a directory for the sandbox to bind at the same path */
	GRANT_ROUTED, /* the daemon checks each write */
	GRANT_INERT,  /* the mode or a stricter rule overrides it */
};

struct grant {
	const char *path; /* canonical, or a glob */
	enum grant_kind kind;
	const struct setting *rule;
};

/*
 * Lists the grants, with the workspace in `direct` mode, parents first. It looks at the host to see
 * which are directories. The caller frees the array; what it points to belongs to the policy.
 */
int policy_grants(const struct policy *policy, struct grant **ret, size_t *ret_count,
		  struct error *err);

/* Makes the directories that profiles grant and the host lacks. Call it before policy_grants(). */
int policy_prepare_grants(const struct policy *policy, struct error *err);

/* "bind", "routed" or "inert". */
const char *grant_kind_name(enum grant_kind kind);
