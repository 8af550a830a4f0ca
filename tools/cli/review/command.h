/* command.h - the `review` command, whose work is done by the executable in tools/review/. */
#pragma once

#include "tools/cli/cli.h"

struct review_options {
	bool no_open, ignored;
	const char *port, *output;
};

/* Its run() replaces the process with that executable, which parses by the same table. */
extern const struct cli_command cmd_review;
