#include "tools/cli/run/commands.h"

const struct cli_command *const run_helper_commands[] = {
	&cmd_list,
	&cmd_closing,
	NULL,
};
