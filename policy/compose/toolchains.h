/* toolchains.h - the programs in a home that are visible, though home.list does not know them. */
#pragma once

#include <sys/types.h>

#include "policy/policy.h"

/* Adds what PATH, the toolchains' variables and git's and npm's settings lead into. */
int toolchains_add(const char *workspace, struct settings *list, struct error *err);

/* Puts into `added` what PATH and those variables lead into now, and `list` lacks. */
int toolchains_follow(const char *workspace, const struct settings *list, struct settings *added,
		      struct error *err);

/*
 * Adds what lets a session go on seeing a file that it has committed to an unknown place. Programs
 * and their libraries are shown, and other files screened.
 */
int toolchains_keep_committed(const struct policy *policy, const char *path, mode_t mode,
			      struct settings *added, struct error *err);
