/* environment.h - the variables that a session's commands get. */
#pragma once

#include "policy/policy.h"

/*
 * Adds the real value of a secret, from this process's environment. Returns 1; or 0 if it has none,
 * and then commands get no placeholder either.
 */
int policy_secret_value(const struct policy *policy, const struct net_secret *secret,
			struct buffer *value, struct error *err);

/* Whether `env` or `secret` names the variable, which is given as "NAME=". */
bool policy_names_variable(const struct policy *policy, const char *variable);

/*
 * Filters this process's environment through the allow-list and the policy's names, and adds
 * SCRATCHFS_SESSION and the request's `--env NAME=VALUE` options, which hold for one command and
 * are never stored. A secret's variable holds its placeholder, unless `env` names it. In `off` mode
 * nothing is filtered. The result is for execve(), and is one allocation, which the caller frees.
 */
int policy_environment(const struct policy *policy, const struct policy_request *request,
		       const char *session, char ***ret, struct error *err);
