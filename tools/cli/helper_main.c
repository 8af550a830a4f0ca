/* The helper executable: see helper.h. */
#include "journal/exchange/git/git.h"
#include "sandbox/sandbox.h"
#include "tools/cli/dispatch.h"
#include "tools/cli/run/commands.h"
#include "tools/session/counts.h"

static const struct cli_group groups[] = {
	{ run_commands, "Run" },
	{ run_helper_commands },
	{ changes_commands, "Review and accept" },
	{ commit_commands },
	{ history_commands, "Go back and branch" },
	{ exchange_commands },
	{ view_commands, "View from the host" },
	{ policy_commands, "Policy" },
	{ net_commands },
	{ doctor_commands, "Maintain" },
	{ store_commands },
	{ 0 },
};

int main(int argc, char **argv)
{
	sandbox_become_init(argv);
	counts_refine_with(git_mark_changes);
	return cli_main(groups, argc, argv);
}
