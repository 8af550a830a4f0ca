#include "tools/cli/commit/commands.h"

const struct cli_command *const commit_commands[] = {
	&cmd_commit,
	NULL,
};
