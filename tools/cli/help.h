/* help.h - --help, written from the command tables. */
#pragma once

#include "tools/cli/dispatch.h"

#define HELP_DESCRIPTION                                                                    \
	"Run a program so that all it writes lands in a disposable layer. Review what it\n" \
	"did, then accept all of it, part of it, or none.\n"
#define HELP_EXAMPLES                     \
	"scratchfs run -- make install\n" \
	"scratchfs diff\n"                \
	"scratchfs commit\n"

void help_print_commands(const struct cli_group *groups);
void help_print_command(const struct cli_command *command);
