#include "tools/cli/cli.h"

const struct cli_command *const policy_commands[] = {
	NULL,
};
