#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command *const sync_commands[];
