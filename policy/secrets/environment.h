/* environment.h - the variables that a session's commands get. */
#pragma once

#include "policy/policy.h"

/*
 * Filters this process's environment through the allow-list and the policy's names, and adds
 * SCRATCHFS_SESSION and the request's `--env NAME=VALUE` options, which hold for one command and
 * are never stored. In `off` mode nothing is filtered. The result is for execve(), and is one
 * allocation, which the caller frees.
 */
int policy_environment(const struct policy *policy, const struct policy_request *request,
		       const char *session, char ***ret, struct error *err);
