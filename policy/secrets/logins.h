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
	enum {
		LOGIN_AS_WRITTEN,
		LOGIN_IN_URL,
		LOGIN_FOR_BASIC, /* "USER:PASSWORD", or that in base64 */
	} form;
};

struct login_walk {
	int (*visit)(const struct login *login, const char *place, void *context,
		     struct error *err);
	void *context;
};

/* A line without its end, and where it starts in its file. A variable is its own file. */
struct login_line {
	const char *text, *file;
	size_t offset;
};

/* Where a URL, or a host with or without a port, leads. 0 or -EINVAL. */
int url_target(const char *url, struct net_target *ret);

/* Sets the secret, whose name ends in `name`. False if the URL leads to no host. */
bool login_name(struct login *login, const char *name, const char *url);

/* Finds npm's or yarn's token, or else the password of the line's first URL. */
bool login_find(const struct login_line *line, struct login *ret);

/* Adds its value as a request must carry it. 0 or -ENOMEM. */
int login_add_value(const struct login *login, struct buffer *value);

/* Returns 1, having added the line with a placeholder, if the policy has its login; else 0. */
int login_present(const struct policy *policy, const struct login_line *line, struct buffer *out);
