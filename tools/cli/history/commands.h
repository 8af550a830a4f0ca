/* commands.h - the commands for snapshots and forks. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_snapshot, cmd_snapshots, cmd_restore, cmd_fork;
