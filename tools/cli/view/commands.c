#include "tools/cli/view/commands.h"

const struct cli_command *const view_commands[] = {
	&cmd_cat, &cmd_mount, &cmd_unmount, &cmd_path, NULL,
};
