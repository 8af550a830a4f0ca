/* gc.h - the command that frees what the store need not keep. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_gc;
