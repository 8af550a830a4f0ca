/*
 * registries.h - the package registries that the user's own package managers are set to use.
 *
 * Only the user's and the machine's configuration is read, never a file of the project's.
 */
#pragma once

#include "policy/policy.h"

/*
 * Adds rules for the configured registries, and for the public one of each manager that has none.
 * A mirror on loopback becomes a host port. A mirror's name is looked up, so that a private address
 * can be allowed with it. Their logins become secrets.
 */
int registries_allow(const char *workspace, struct settings *list, struct error *err);

/* Adds the value of one of the secrets that registries_allow() made. 1, or 0 if it is gone. */
int registries_find_login(const char *workspace, const struct net_secret *secret,
			  struct buffer *value, struct error *err);

/* The value of NET_FOLDER_NAME. A host that anything else allows is not limited. */
const char *registries_find_folder(const struct policy *policy, const struct net_secret *secret);
