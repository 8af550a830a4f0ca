#include "tools/cli/policy/change.h"
#include "tools/cli/policy/commands.h"

static int grant_run(const struct cli_args *args, struct error *err)
{
	return cli_change_access(args, AUDIT_GRANT, err);
}

static int revoke_run(const struct cli_args *args, struct error *err)
{
	return cli_change_access(args, AUDIT_REVOKE, err);
}

const struct cli_command cmd_grant = {
	.name = "grant",
	.operands = "PATH...",
	.operands_min = 1,
	.operands_max = CLI_UNLIMITED,
	.summary = "Let a session's writes to a path through to the host",
	.description =
		"It acts at once, also on a running session. What is written there cannot be\n"
		"reviewed or undone.\n",
	.examples = "scratchfs grant ~/.cache/pip\nscratchfs grant --always ~/datasets\n",
	.flags =
		(const struct cli_flag[]){
			{ "always", 0, CLI_BOOL, offsetof(struct access_options, always), NULL,
			  "For all of the workspace's sessions, now and later", CLI_PAGE_MAY },
			{ 0 },
		},
	.options_size = sizeof(struct access_options),
	.traits = CLI_PAGE_ACTS,
	.run = grant_run,
};

const struct cli_command cmd_revoke = {
	.name = "revoke",
	.operands = "PATH...",
	.operands_min = 1,
	.operands_max = CLI_UNLIMITED,
	.summary = "Take a grant away",
	.description =
		"Once it succeeds, nothing more is written there. While processes still could, it\n"
		"fails and names them. A grant made with --always is taken from every session.\n",
	.examples = "scratchfs revoke ~/.cache/pip\n",
	.flags =
		(const struct cli_flag[]){
			{ "always", 0, CLI_BOOL, offsetof(struct access_options, always), NULL,
			  "For all of the workspace's sessions, now and later", CLI_PAGE_MAY },
			{ "force", 0, CLI_BOOL, offsetof(struct access_options, force), NULL,
			  "End the session's commands if they hold the path" },
			{ 0 },
		},
	.options_size = sizeof(struct access_options),
	.traits = CLI_PAGE_ACTS,
	.run = revoke_run,
};
