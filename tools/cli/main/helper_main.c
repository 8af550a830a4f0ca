/* The helper executable: see helper.h. */
#include "sandbox/sandbox.h"
#include "tools/cli/helper.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/sync/commands.h"

const struct cli_group helper_groups[] = {
	{ run_commands, "Run" },
	{ run_helper_commands },
	{ mcp_commands },
	{ changes_commands, "Review and accept" },
	{ review_commands },
	{ commit_commands },
	{ sync_commands },
	{ history_helper_commands },
	{ history_commands, "Go back and branch" },
	{ steps_commands },
	{ exchange_commands },
	{ view_commands, "View from the host" },
	{ policy_commands, "Policy" },
	{ net_commands },
	{ doctor_commands, "Maintain" },
	{ store_commands },
	{ describe_commands },
	{ 0 },
};

int main(int argc, char **argv)
{
	sandbox_become_init(argv);
	return cli_main(helper_groups, argc, argv);
}
