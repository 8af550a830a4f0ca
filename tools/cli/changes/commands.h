/* commands.h - the commands that show a session's changes. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_status, cmd_diff;
