#include "session/api/history/snapshots.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

struct fork_options {
	const char *from;
};

static int fork_main(const struct cli_args *args, struct error *err)
{
	const struct fork_options *options = args->options;
	scoped_session *parent = NULL;
	scoped_session *child = NULL;

	if (session_check_name(args->operands[0], err) < 0)
		return cli_fail(err, STATUS_USAGE, "usage");
	if (cli_open_session(args, SESSION_READ, &parent, err) < 0 ||
	    api_fork(parent, &(struct fork_request){ args->operands[0], options->from }, &child,
		     err) < 0)
		return error_result(err);
	cli_mention_direct_mode(args, parent);
	if (!args->json) {
		cli_say("%s: forked from '%s'", child->name, parent->name);
		return STATUS_DONE;
	}

	json_t *result = result_new(child);
	json_object_set_new(result, "parent", cli_json_text(parent->name));
	json_object_set_new(result, "from", cli_json_text(options->from));
	cli_json_print(result);
	return STATUS_DONE;
}

const struct cli_command cmd_fork = {
	.name = "fork",
	.operands = "NEW",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Branch a session, running or not, into a new one",
	.description =
		"The new session has the same files and policy, and no processes. It shares\n"
		"stored content with its parent, and is otherwise independent.\n",
	.examples = "scratchfs fork -s upgrade second-try\n"
		    "scratchfs fork -s upgrade --from tests-pass third-try\n",
	.flags =
		(const struct cli_flag[]){
			{ "from", 0, CLI_STRING, offsetof(struct fork_options, from), "SNAPSHOT",
			  "Branch from there, not from the present", CLI_PAGE_MAY },
			{ 0 },
		},
	.options_size = sizeof(struct fork_options),
	.traits = CLI_PAGE_ACTS,
	.run = fork_main,
};
