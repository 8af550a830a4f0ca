#include "tools/cli/run/options.h"

#include <string.h>

#include "base/number.h"
#include "base/path.h"
#include "sandbox/sandbox.h"
#include "session/api/git/base.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/select.h"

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
	{ "frozen", 0, CLI_BOOL, OPTION(frozen), NULL,
	  "Hold the project's files and git state as they are now" },
	{ "at", 0, CLI_STRING, OPTION(at), "REV",
	  "Start from a clean checkout of that git revision" },
	{ "no-prompt", 0, CLI_BOOL, OPTION(no_prompt), NULL, "Never ask what to do with changes" },
	{ "result", 0, CLI_STRING, OPTION(result), "FILE", "Write the outcome there, as JSON" },
	{ 0 },
};

static int parse_choice(const struct cli_args *args, enum enter_choice *ret, struct error *err)
{
	const struct run_options *options = args->options;
	const bool fresh = options->must_be_new || options->remove;

	if (fresh && (options->must_exist || options->latest))
		return cli_usage_error(err, "%s needs a new session and %s an existing one",
				       options->must_be_new ? "--new" : "--rm",
				       options->must_exist ? "--existing" : "-c");
	if (options->latest && args->session && !args->session_inherited)
		return cli_usage_error(err, "-c and -s both choose the session; give one of them");
	if (options->must_exist && !options->latest && !args->session)
		return cli_usage_error(err, "--existing needs -s NAME or -c");

	if (options->latest)
		*ret = ENTER_LATEST;
	else if (options->must_exist)
		*ret = ENTER_EXISTING;
	else
		*ret = fresh ? ENTER_NEW : ENTER_ANY;
	return 0;
}

static int parse_storage(const char *text, enum enter_storage *ret, struct error *err)
{
	if (!text)
		*ret = STORAGE_ANY;
	else if (strcmp(text, "disk") == 0)
		*ret = STORAGE_DISK;
	else if (strcmp(text, "memory") == 0)
		*ret = STORAGE_MEMORY;
	else
		return cli_usage_error(err, "--storage takes 'disk' or 'memory', not '%s'", text);
	return 0;
}

static void mention_others(const struct session *session)
{
	scoped_session_list list = { 0 };
	scoped_buffer names = { 0 };

	if (session_list(SESSIONS_LIVE, session->workspace, &list, &(struct error){ 0 }) < 0)
		return;
	session_list_keep_pending(&list, session);
	if (list.count > 0 && session_list_describe(&list, &names) == 0)
		cli_note("starting a new session; work is pending in %s (-c continues the latest)",
			 names.data);
}

static void mention_surprises(const struct run_entry *entry)
{
	const struct session *session = entry->entered.session;

	if (!path_is_within(entry->workspace, session->workspace) &&
	    !path_is_within(session->workspace, entry->workspace))
		cli_note("the workspace of session '%s' is '%s'; changes here are outside it",
			 session->name, session->workspace);
	if (policy_terms(entry->entered.policy)->net.mode == NET_HOST &&
	    !sandbox_blocks_abstract_sockets())
		cli_note("with --net host on a kernel before 6.12, the session can reach the "
			 "host's abstract sockets");
}

int entry_open(struct run_entry *entry, const struct cli_args *args, struct error *err)
{
	const struct run_options *options = args->options;
	struct enter_request request = { args->session, .remove = options->remove };
	const bool holds = options->frozen || options->at;
	scoped_base_choice base = { 0 };

	if (parse_storage(options->storage, &request.storage, err) < 0 ||
	    parse_choice(args, &request.choice, err) < 0 ||
	    cli_workspace(args, &entry->workspace, err) < 0 ||
	    cli_policy_request(args, entry->workspace, &entry->settings, err) < 0 ||
	    (holds && api_choose_base(entry->workspace, options->at, &base, err) < 0) ||
	    (!cli_is_inside() && cli_recover(err) < 0))
		return error_result(err);

	request.workspace = entry->workspace;
	request.options = entry->settings.options;
	request.option_count = entry->settings.option_count;
	if (api_enter(&request, &entry->entered, err) < 0)
		return error_result(err);

	const struct session *session = entry->entered.session;
	if (!session)
		return holds ? cli_usage_error(err, "--frozen and --at need a session") : 0;
	if (holds && api_hold_base(entry->entered.session, &base, err) < 0)
		return error_result(err);
	if (entry->entered.created && !session->named && !args->quiet && !args->json &&
	    !options->remove)
		mention_others(session);
	mention_surprises(entry);
	return cli_announce_reach(args, &entry->entered, &entry->published, err);
}

void entry_free(struct run_entry *entry)
{
	enter_result_free(&entry->entered);
	cli_policy_request_free(&entry->settings);
	free(entry->workspace);
}

int parse_command_number(const char *text, unsigned *ret, struct error *err)
{
	uint64_t number;

	if (!number_parse(text, INT_MAX, &number) || number == 0)
		return cli_usage_error(
			err, "'%s' is not a command's number; a session is chosen with -s NAME",
			text);
	*ret = (unsigned)number;
	return 0;
}
