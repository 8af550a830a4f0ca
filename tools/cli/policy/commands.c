#include "tools/cli/policy/commands.h"

const struct cli_command *const policy_commands[] = {
	&cmd_policy, &cmd_grant, &cmd_revoke,  &cmd_grants, &cmd_requests, &cmd_approve,
	&cmd_deny,   &cmd_check, &cmd_context, &cmd_log,    NULL,
};
