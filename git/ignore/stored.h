/* stored.h - the host's working files whose content anyone who reads their repository has too. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "policy/route/route.h"

/*
 * Whether the file with this canonical path and status is just as git's index has it, in a
 * repository that the policy shows. False for one that a filter may have decrypted.
 */
bool git_stores_file(const struct policy *policy, const char *path, const struct stat *st);
