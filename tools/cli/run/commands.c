#include "tools/cli/cli.h"

const struct cli_command *const run_commands[] = {
	NULL,
};
