#include "tools/cli/commit/commands.h"

const struct cli_command *const commit_commands[] = {
	&commit_command, &undo_command, &discard_command, &undiscard_command, NULL,
};
