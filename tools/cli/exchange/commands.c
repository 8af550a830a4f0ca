#include "tools/cli/exchange/commands.h"

const struct cli_command *const exchange_commands[] = { &export_command, &import_command, NULL };
