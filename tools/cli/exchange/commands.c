#include "tools/cli/exchange/commands.h"

const struct cli_command *const exchange_commands[] = { &cmd_export, &cmd_import, NULL };
