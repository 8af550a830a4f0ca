#include "tools/cli/store/fsck.h"
#include "tools/cli/store/stats.h"

const struct cli_command *const store_commands[] = {
	&cmd_fsck,
	&cmd_stats,
	NULL,
};
