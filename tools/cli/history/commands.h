/* commands.h - the commands that drop changes, go back, or branch. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_snapshot, cmd_snapshots, cmd_restore, cmd_fork, cmd_history;
extern const struct cli_command cmd_undo, cmd_discard, cmd_revert, cmd_undiscard, cmd_gc;
