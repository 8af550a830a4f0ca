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
 * can be allowed with it.
 */
int registries_allow(const char *workspace, struct settings *list, struct error *err);

typedef int registries_visitor(void *context, const char *path, const struct buffer *content,
			       struct error *err);

/*
 * If the policy has a `registries` setting, visits the managers' files by their canonical paths.
 * One that is to be presented comes with its content less the credentials, and any other with NULL.
 */
int registries_visit_files(const struct policy *policy, registries_visitor *visit, void *context,
			   struct error *err);

/* Visits the files that are hidden by default only if they hold a credential, and that do. */
int registries_visit_secret_files(const char *workspace, registries_visitor *visit, void *context,
				  struct error *err);

/* Whether a canonical path is one of those that are presented. 1, 0 or a negative errno. */
int registries_presents(const struct policy *policy, const char *path, struct error *err);

/* The same, had the policy `registries = yes`. */
int registries_would_present(const struct policy *policy, const char *path, struct error *err);

/* Adds a configuration file's text without credentials and comments. 0 or -ENOMEM. */
int registries_sanitize(const char *text, struct buffer *out);
