#include "tools/cli/run/options.h"

#define OPTION(member) offsetof(struct run_options, member)

const struct cli_flag run_flags[] = {
	{ "detach", 0, CLI_BOOL, OPTION(detach), NULL,
	  "Return at once, as 'start' always does; see 'wait'" },
	{ "continue", 'c', CLI_BOOL, OPTION(latest), NULL, "Use the workspace's latest session" },
	{ "new", 0, CLI_BOOL, OPTION(must_be_new), NULL, "Fail if the session exists" },
	{ "existing", 0, CLI_BOOL, OPTION(must_exist), NULL, "Fail if the session does not exist" },
	{ "rm", 0, CLI_BOOL, OPTION(remove), NULL, "Delete the new session when it ends" },
	{ "storage", 0, CLI_STRING, OPTION(storage), "WHERE",
	  "Keep the layer on disk (default) or in memory" },
	{ "no-prompt", 0, CLI_BOOL, OPTION(no_prompt), NULL, "Never ask what to do with changes" },
	{ "result", 0, CLI_STRING, OPTION(result), "FILE", "Write the outcome there, as JSON" },
	{ 0 },
};
