#include "tools/cli/changes/commands.h"

const struct cli_command *const changes_commands[] = {
	&status_command,
	&diff_command,
	NULL,
};
