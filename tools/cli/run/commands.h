/* commands.h - the commands of this folder. */
#pragma once

#include "tools/cli/cli.h"

/* How `run` calls on cmd_closing. */
#define CLOSING_COMMAND "--closing"

extern const struct cli_command cmd_kill, cmd_ps, cmd_run, cmd_start, cmd_stop, cmd_wait;

/* These need git's rules to count changes, and so are only in the helper. */
extern const struct cli_command cmd_list, cmd_closing;
extern const struct cli_command *const run_helper_commands[];
