/* commits.h - `diff --commits`. */
#pragma once

#include "session/api/git/commits.h"
#include "tools/cli/cli.h"

int commits_print(const struct cli_args *args, enum git_detail detail, struct error *err);
