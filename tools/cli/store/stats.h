#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_stats;
