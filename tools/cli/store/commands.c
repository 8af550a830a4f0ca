#include "tools/cli/cli.h"

const struct cli_command *const store_commands[] = {
	NULL,
};
