#include <string.h>
#include <sys/random.h>

#include "session/api/steps/steps.h"
#include "session/client/counts.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/select.h"
#include "tools/mcp/server.h"

/*
 * So that a mistake shows as the server starts, and not as the failure of every tool. A session
 * that exists is tightened now, before any tool has read from it.
 */
static int settle_policy(const struct enter_request *enter, const struct policy_request *settings,
			 struct error *err)
{
	scoped_enter_result entered = { 0 };
	scoped_session *existing = NULL;
	scoped_policy *policy = NULL;

	int r = session_open(enter->name, &existing, err);
	if (r == 0)
		return api_enter(enter, &entered, err);
	if (r != -ENOENT)
		return r;

	*err = (struct error){ 0 };
	if (policy_create(settings, &policy, err) < 0)
		return error_result(err);
	if (policy_terms(policy)->mode == MODE_OFF)
		return cli_usage_error(err, "--mode off has no session for the tools to work in");
	return 0;
}

/* An agent starts its servers for every conversation, and most of those change nothing. */
static void discard_if_unused(const char *name)
{
	scoped_session *session = NULL;
	scoped_steps_result steps = { 0 };
	struct error ignored = { 0 };
	struct session_state state;
	struct tally tally;

	if (session_open(name, &session, &ignored) == 0 &&
	    session_get_state(session, &state, &ignored) == 0 && !state.running &&
	    api_steps(session, &(struct steps_request){ 0 }, &steps, &ignored) == 0 &&
	    steps.count == 0 && counts_get(session, NULL, &tally, &ignored) == 0 &&
	    counts_total(&tally.counts) == 0)
		(void)session_discard(session, &ignored);
}

static int serve(const struct cli_args *args, const struct policy_request *settings,
		 struct error *err)
{
	scoped_free char *directory =
		args->workspace ? strdup(settings->workspace) : getcwd(NULL, 0);
	char own_name[sizeof("mcp-12345678")];
	uint32_t number;

	if (!directory)
		return error_set(err, errno, "find the current directory: %m");
	if (getrandom(&number, sizeof(number), 0) < 0)
		return error_set(err, errno, "choose a name for the session: %m");
	(void)snprintf(own_name, sizeof(own_name), "mcp-%08x", number);

	struct toolset toolset = {
		.enter = { args->session ?: own_name, settings->workspace,
			   .options = settings->options, .option_count = settings->option_count },
		.directory = directory,
	};
	if (settle_policy(&toolset.enter, settings, err) < 0)
		return error_result(err);

	int r = mcp_serve(&toolset, err);
	string_list_free(&toolset.forks);
	if (!args->session)
		discard_if_unused(own_name);
	return r;
}

static int mcp_main(const struct cli_args *args, struct error *err)
{
	scoped(cli_policy_request_free) struct policy_request settings = { 0 };
	scoped_free char *workspace = NULL;

	if (cli_recover(err) < 0 || cli_workspace(args, &workspace, err) < 0 ||
	    cli_policy_request(args, workspace, &settings, err) < 0)
		return error_result(err);
	return serve(args, &settings, err);
}

static const struct cli_command cmd_mcp = {
	.name = "mcp",
	.summary = "Serve a session to an agent on the host, by MCP on stdio",
	.description =
		"The agent can run commands, read and write files, look at the changes, go back\n"
		"and fork. It cannot commit, or change the policy that is given here. Without -s\n"
		"the session is new.\n",
	.examples = "scratchfs mcp -s try --profile install\n",
	.shared_flags = policy_flags,
	.run = mcp_main,
};

const struct cli_command *const mcp_commands[] = { &cmd_mcp, NULL };
