/* The helper executable: see helper.h. */
#include "sandbox/sandbox.h"
#include "tools/cli/dispatch.h"
#include "tools/cli/run/commands.h"

int main(int argc, char **argv)
{
	static const struct cli_group groups[] = {
		{ run_commands, "Run" }, { changes_commands, "Review and accept" },
		{ commit_commands },	 { policy_commands, "Policy" },
		{ net_commands },	 { doctor_commands, "Maintain" },
		{ store_commands },	 { 0 },
	};

	sandbox_become_init(argv);
	return cli_main(groups, argc, argv);
}
