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
