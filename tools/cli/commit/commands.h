/* commands.h - the commands that accept a session's changes or drop them, and take either back. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command commit_command, undo_command, discard_command, undiscard_command;
