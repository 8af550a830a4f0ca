#include "tools/cli/run/commands.h"

const struct cli_command *const run_commands[] = {
	&cmd_run, &cmd_wait, &cmd_ps, &cmd_kill, &cmd_start, &cmd_stop, NULL,
};
