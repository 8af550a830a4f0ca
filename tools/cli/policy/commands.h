/* commands.h - the commands about a session's policy. */
#pragma once

#include "tools/cli/cli.h"

extern const struct cli_command cmd_policy, cmd_grant, cmd_revoke, cmd_grants;
extern const struct cli_command cmd_check, cmd_context, cmd_log;
extern const struct cli_command cmd_requests, cmd_approve, cmd_deny;
