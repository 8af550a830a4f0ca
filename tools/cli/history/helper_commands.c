#include "tools/cli/history/commands.h"

const struct cli_command *const history_helper_commands[] = {
	&cmd_undo, &cmd_discard, &cmd_undiscard, &cmd_revert, &cmd_gc, NULL,
};
