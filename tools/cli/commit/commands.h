/* commands.h - the commands that accept a session's changes. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_commit;
