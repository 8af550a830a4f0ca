#include "tools/cli/changes/commands.h"

const struct cli_command *const changes_commands[] = {
	&cmd_status,
	&cmd_diff,
	NULL,
};
