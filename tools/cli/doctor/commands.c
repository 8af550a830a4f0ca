#include "tools/cli/doctor/commands.h"

const struct cli_command *const doctor_commands[] = {
	&cmd_doctor,
	&cmd_doctor_probe,
	NULL,
};
