/* fsck.h - the command that checks and repairs a session's store. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_fsck;
