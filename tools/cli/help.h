/* help.h - --help, written from the command tables. */
#pragma once

#include "tools/cli/dispatch.h"

void help_print_commands(const struct cli_group *groups);
void help_print_command(const struct cli_command *command);
