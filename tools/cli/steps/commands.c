#include "tools/cli/steps/commands.h"

const struct cli_command *const steps_commands[] = { &cmd_steps, &cmd_blame, &cmd_from_inside,
						     NULL };
