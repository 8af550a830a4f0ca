#include "tools/cli/cli.h"

const struct cli_command *const doctor_commands[] = {
	NULL,
};
