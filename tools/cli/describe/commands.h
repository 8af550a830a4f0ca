/* commands.h - the internal commands that describe the others, to shells and to the man pages. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_complete, cmd_command_table;
