/* commands.h - the commands of this folder. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_doctor;

/* What `doctor` runs inside its trial sessions. */
extern const struct cli_command cmd_doctor_probe;
