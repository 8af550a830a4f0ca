/* The scratchfs command: what must start fast is here, and the rest is in the helper. */
#include "sandbox/sandbox.h"
#include "tools/cli/dispatch.h"
#include "tools/cli/helper.h"

int main(int argc, char **argv)
{
	static const struct cli_group groups[] = {
		{ run_commands },
		{ policy_commands },
		{ net_commands },
		{ history_commands },
		{ 0 },
	};
	struct error err = { 0 };

	sandbox_become_init(argv);

	const struct cli_command *command = cli_find_command(groups, argc, argv);
	if (command)
		return cli_run_command(command, argc, argv);

	(void)helper_exec(HELPER_NAME, argv, &err);
	return cli_report(&err, cli_mentions_json(argc, argv), STATUS_FAILED);
}
