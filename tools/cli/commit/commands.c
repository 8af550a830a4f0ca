#include "tools/cli/cli.h"

const struct cli_command *const commit_commands[] = {
	NULL,
};
