/* check.h - whether a policy allows something, and by which rule. */
#pragma once

#include "policy/policy.h"

enum check_access {
	CHECK_READ,
	CHECK_WRITE,
	CHECK_CONNECT,
};

struct check_request {
	enum check_access access;
	const char *target; /* as it was typed: a path, or HOST[:PORT] */
};

struct check_result {
	bool allowed;
	const char *route; /* route_name(), "presented", "private" or "refused" */
	struct buffer target, rule;
};

/* Fills a zeroed result, which is freed even after a failure. It follows symlinks where it runs. */
int api_check(const struct policy *policy, const struct check_request *request,
	      struct check_result *result, struct error *err);

void check_result_free(struct check_result *result);
#define scoped_check_result scoped(check_result_free) struct check_result
