/* commands.h - the commands for a session's steps. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_steps, cmd_blame, cmd_from_inside;
