#include "tools/cli/history/commands.h"

const struct cli_command *const history_commands[] = {
	&cmd_snapshot, &cmd_snapshots, &cmd_restore, &cmd_fork, &cmd_history, NULL,
};
