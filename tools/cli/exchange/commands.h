/* commands.h - the commands that carry a session's changes to another machine. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_export, cmd_import;
