/*
 * route.h - the one question that everything asks of a policy: where does this path lead?
 *
 * Answers are pure: they touch no file and do not allocate. Any thread may ask.
 */
#pragma once

struct policy;

/* From the most open to the strictest. */
enum route {
	ROUTE_HOST,
	ROUTE_LAYER,
	ROUTE_ASK,
	ROUTE_READ_ONLY,
	ROUTE_HIDDEN,
};

/* `path` is canonical and absolute, of any length. */
enum route policy_route(const struct policy *policy, const char *path);
