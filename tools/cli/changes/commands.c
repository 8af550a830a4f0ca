#include "tools/cli/cli.h"

const struct cli_command *const changes_commands[] = {
	NULL,
};
