/*
 * helper.h - the second executable, which has every command.
 *
 * It links libraries that take milliseconds to load, so the commands that start programs do without
 * it. It is looked for beside the running executable, and then in the libexec directory.
 */
#pragma once

#include "base/helper.h"
#include "tools/cli/dispatch.h"

/* Every command. Only the helper has this. */
extern const struct cli_group helper_groups[];

#define HELPER_NAME "scratchfs-helper"

/* Beside it, and apart for the same reason: an HTTP library brings a TLS library along. */
#define REVIEW_HELPER_NAME "scratchfs-review"

/* Replaces this process, and so returns only on failure. argv[0] is only a name. */
int helper_exec(const char *name, char *const *argv, struct error *err);

/* Runs HELPER_NAME to its end, and returns its exit status. */
int helper_run(const char *const *argv, struct error *err);
