/* commands.h - the commands that accept a session's changes or drop them, and take either back. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_commit, cmd_undo, cmd_discard, cmd_undiscard;
