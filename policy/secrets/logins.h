/*
 * logins.h - the logins for registries in package managers' settings, as secrets. Pure.
 *
 * Each has a name made from its line without the value, so that whoever reads that line again, to
 * present it or to fetch the value, arrives at the same secret.
 */
#pragma once

#include "policy/policy.h"

struct login {
	struct net_secret secret;
	const char *value; /* within the line, and not terminated */
	size_t value_length;
	bool is_in_url;
};

/* Where a URL, or a host with or without a port, leads. 0 or -EINVAL. */
int url_target(const char *url, struct net_target *ret);

/* Finds npm's "//HOST/:_authToken=VALUE", or else the password of the line's first URL. */
bool login_find(const char *line, struct login *ret);

/* Adds its value as a request must carry it. 0 or -ENOMEM. */
int login_add_value(const struct login *login, struct buffer *value);

/* Returns 1, having added the line with a placeholder, if the policy has its login; 0; or -ENOMEM.
 */
int login_present(const struct policy *policy, const char *line, struct buffer *out);
