/* commands.h - the commands of this folder. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_ports, cmd_ssh_config;

/* The ProxyCommand of what `ssh-config` prints. */
extern const struct cli_command cmd_ssh_connect;
