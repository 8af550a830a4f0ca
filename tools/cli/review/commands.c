#include "tools/cli/review/command.h"

const struct cli_command *const review_commands[] = {
	&cmd_review,
	NULL,
};
