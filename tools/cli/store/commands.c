#include "tools/cli/store/fsck.h"

const struct cli_command *const store_commands[] = {
	&cmd_fsck,
	NULL,
};
