#include "tools/cli/cli.h"

const struct cli_command *const net_commands[] = {
	NULL,
};
