#include <string.h>

#include "session/api/run/run.h"
#include "tools/cli/dispatch.h"
#include "tools/cli/helper.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/advice.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/policy/news.h"
#include "tools/cli/prompt.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/options.h"
#include "tools/cli/run/result.h"

/* How many of the processes that a command left behind are named. */
#define LEFT_NAMED_MAX 5

struct run_state {
	const struct cli_args *args;
	const struct run_options *options;
	struct run_entry entry;
	struct run_result outcome;
	struct news news;
	json_t *refusals; /* of a command that was waited for */
};

static void run_free(struct run_state *run)
{
	entry_free(&run->entry);
	run_result_free(&run->outcome);
	news_free(&run->news);
	json_decref(run->refusals);
}

static int announce_unconfined(const struct run_state *run, struct error *err)
{
	const struct policy_limits *limits = &policy_terms(run->entry.entered.policy)->limits;

	if (run->options->detach || run->options->result || run->args->json ||
	    memcmp(limits, &(struct policy_limits){ 0 }, sizeof(*limits)) != 0)
		return cli_usage_error(err, "--mode off has no session, and so no limits, "
					    "--detach, --result or --json");
	cli_warn("mode is off: there is no isolation, and every write reaches the host");
	return 0;
}

static void announce(const struct run_state *run, const struct run_request *request)
{
	const struct enter_result *entered = &run->entry.entered;

	if (!run->args->json) {
		cli_advise_profile(entered->policy, request->argv);
		cli_advise_host_port(entered->policy);
	}
	if (request->detach)
		return;
	if (run->args->operand_count == 0 && cli_can_prompt())
		cli_note("this shell is in session '%s'; exit it to review the changes",
			 entered->session->name);
	if (policy_terms(entered->policy)->ask && cli_can_prompt())
		cli_note("what would be refused waits; answer from another terminal, with "
			 "'scratchfs requests -s %s'",
			 entered->session->name);
}

static int run_confined(struct run_state *run, struct run_request *request, struct error *err)
{
	const struct session *session = run->entry.entered.session;
	const uint64_t mark = cli_refusals_mark(session);

	if (!run->args->quiet && !run->args->json)
		request->news = news_open(&run->news, session, mark);
	announce(run, request);
	int r = api_run(&run->entry.entered, request, &run->outcome, err);
	if (request->detach)
		return r;
	run->refusals = cli_refusals_since(session, mark);

	/* A shell's status is that of whatever was typed last. */
	if (run->outcome.command.status == 0 || run->args->operand_count == 0)
		cli_refusals_drop_harmless(run->refusals, COMMAND_SUCCEEDED);
	return r;
}

static int execute(struct run_state *run, struct error *err)
{
	static char default_shell[] = "/bin/sh";
	const struct cli_args *args = run->args;
	char *shell[] = { getenv("SHELL"), NULL };

	if (!shell[0] || !*shell[0])
		shell[0] = default_shell;
	if (entry_open(&run->entry, args, err) < 0)
		return error_result(err);

	scoped_free char *directory =
		args->workspace ? strdup(run->entry.workspace) : getcwd(NULL, 0);
	if (!directory)
		return error_set(err, errno, "find the current directory: %m");

	struct run_request request = { args->operand_count > 0 ? args->operands : shell, directory,
				       run->options->detach };
	if (run->entry.entered.session)
		return run_confined(run, &request, err);
	if (announce_unconfined(run, err) < 0)
		return error_result(err);
	return api_run(&run->entry.entered, &request, &run->outcome, err);
}

static json_t *describe(const struct run_state *run, const struct error *failure)
{
	json_t *result = result_new(run->entry.entered.session);

	result_set_outcome(result, &run->outcome);
	cli_json_set_published(result, &run->entry.published);
	json_object_set_new(result, "refusals",
			    run->refusals ? json_incref(run->refusals) : json_array());
	if (run->outcome.output_path) {
		json_object_set_new(result, "exit", json_null());
		json_object_set_new(result, "number", json_integer(run->outcome.number));
		cli_json_set_path(result, "output", run->outcome.output_path);
	}
	if (failure)
		cli_json_set_error(result, cli_error_code(failure), failure);
	return result;
}

static void say_limits(const struct run_state *run)
{
	static const char *const effects[LIMIT_COUNT] = {
		[LIMIT_TIMEOUT] = "the command timed out, and was ended",
		[LIMIT_MEMORY] = "a process was killed for want of memory",
		[LIMIT_PIDS] = "a new process was refused",
		[LIMIT_DISK] = "a write found the layer full",
		[LIMIT_CPUS] = "the command was held back",
	};

	for (enum run_limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (run->outcome.hit[limit])
			cli_note("limit --%s was hit: %s", run_limit_name(limit), effects[limit]);
	if (run->outcome.hit[LIMIT_DISK] && !run->options->remove)
		cli_note(
			"to raise it, with the session stopped: scratchfs policy -s %s --disk SIZE",
			run->entry.entered.session->name);
	if (run->outcome.stopped)
		cli_note("session '%s' was stopped", run->entry.entered.session->name);
}

static void say_left(const struct run_state *run)
{
	const struct string_list *left = &run->outcome.left;
	scoped_buffer names = { 0 };

	for (size_t i = 0; i < left->count && i < LEFT_NAMED_MAX; i++)
		if (buffer_printf(&names, "%s%s", i ? ", " : "", left->items[i]) < 0)
			return;
	if (left->count > 0)
		cli_note("killed what the command left running: %s%s; 'scratchfs start' keeps such "
			 "processes",
			 names.data, left->count > LEFT_NAMED_MAX ? " and more" : "");
}

static void say_outcome(const struct run_state *run, const struct error *failure)
{
	const struct session *session = run->entry.entered.session;
	json_auto_t *untold = json_copy(run->refusals);

	if (failure)
		cli_print_error(failure);
	say_limits(run);
	say_left(run);
	news_drop_told(&run->news, untold);
	if (untold)
		cli_refusals_print(untold, !run->options->remove &&
						   (session->named || !run->outcome.untouched));
	if (run->outcome.output_path) {
		(void)puts(session->name);
		cli_note("the output goes to %s; 'scratchfs wait -s %s' gives the status",
			 run->outcome.output_path, session->name);
	}
}

/* Starting the helper takes longer than many a command, so it is avoided where possible. */
static int sum_up(const struct run_state *run, struct error *err)
{
	const struct enter_result *entered = &run->entry.entered;
	struct session *session = entered->session;
	const bool offer = run->outcome.last && !run->options->no_prompt &&
			   !run->outcome.command.interrupted && cli_can_prompt() &&
			   cli_is_terminal(stdout);
	const char *const argv[] = { "scratchfs", CLOSING_COMMAND,	    "-s",
				     session->id, offer ? "--offer" : NULL, NULL };
	struct tally tally;

	if (offer || !session->named || !counts_recall(session, TALLY_SUMMARY, &tally))
		return helper_run(argv, err);
	result_say_summary(session, entered->policy, &tally.counts, tally.summary);
	return 0;
}

/* Sums up the changes, drops a session that has none, and offers what to do with the others. */
static int close_session(const struct run_state *run, struct error *err)
{
	const struct run_result *outcome = &run->outcome;
	struct session *session = run->entry.entered.session;
	const bool direct = policy_terms(run->entry.entered.policy)->mode == MODE_DIRECT;

	if (run->options->remove || outcome->stopped)
		return 0;
	if (run->args->quiet || run->args->json || !outcome->command.started)
		return session->named || outcome->untouched ? 0 : counts_drop_if_none(session, err);

	if (direct)
		cli_say("%s: in direct mode, writes to the workspace went straight to the host",
			session->name);

	const bool wrote_through = cli_tell_host_writes(session, stderr);
	if (!outcome->untouched)
		return sum_up(run, err);
	if (!direct && !wrote_through)
		cli_say("%s: no changes", session->name);
	return 0;
}

static int report(struct run_state *run, const struct cli_args *args, int result_fd,
		  const struct error *failure)
{
	json_t *result = describe(run, failure);
	int status = run->outcome.command.status;
	struct error err = { 0 };

	/* Once a command has had stdout, nothing else goes there. */
	if (!args->json)
		say_outcome(run, failure);
	else if (run->outcome.command.started && !run->outcome.output_path)
		(void)result_write(STDERR_FILENO, result, &err);
	else
		cli_json_print(json_incref(result));

	if (result_write(result_fd, result, &err) < 0) {
		cli_print_error(&err);
		status = STATUS_REFUSED;
	}
	json_decref(result);
	return status;
}

static int run_main(const struct cli_args *args, struct error *err)
{
	const struct run_options *options = args->options;
	scoped(run_free) struct run_state run = { args, options,
						  .outcome.command.status = STATUS_REFUSED };
	scoped_fd result_fd = -1;

	int r = result_open(options->result, &result_fd, err);
	if (r < 0)
		return r;

	r = execute(&run, err);
	enter_leave(&run.entry.entered);

	int status = report(&run, args, result_fd, r < 0 ? err : NULL);
	struct error late = { 0 };
	if (run.outcome.finished && close_session(&run, &late) < 0 && late.code != ENOENT)
		cli_print_error(&late);
	command_pass_on_interrupt(&run.outcome.command);
	return status;
}

const struct cli_command cmd_run = {
	.name = "run",
	.operands = "[--] [COMMAND...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "Run a command with its writes going to a layer",
	.description =
		"Creates, resumes or joins a session, and runs COMMAND, or else $SHELL, in it.\n"
		"Without -s or -c the session is new, and is dropped if it changes nothing.\n"
		"The status is the command's; 124 if it timed out; 125 if scratchfs failed.\n",
	.examples = "scratchfs run -- make install\n"
		    "scratchfs run -s upgrade --profile install -- npm install\n"
		    "scratchfs run -c\n"
		    "scratchfs run --rm --timeout 10m -- ./test.sh\n",
	.traits = CLI_RUNS_COMMAND,
	.flags = run_flags,
	.shared_flags = policy_flags,
	.options_size = sizeof(struct run_options),
	.run = run_main,
};
