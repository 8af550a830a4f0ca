#include "tools/cli/review/commands.h"

#include "tools/cli/review/command.h"

const struct cli_command *const review_commands[] = {
	&cmd_review,
	&cmd_review_forks,
	NULL,
};
