/* commands.h - the commands that show a session's files on the host. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_cat, cmd_mount, cmd_unmount, cmd_path;
