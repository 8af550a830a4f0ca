#include "tools/cli/describe/commands.h"

const struct cli_command *const describe_commands[] = { &cmd_complete, &cmd_command_table, NULL };
