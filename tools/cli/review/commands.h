/*
 * commands.h - what the review page reads that no public command prints.
 *
 * Each prints one JSON object, whose form is in tools/review/page/types.d.ts and may change.
 */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_review_forks;
