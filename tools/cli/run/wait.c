#include <termios.h>

#include "policy/load/value.h"
#include "session/api/run/wait.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/advice.h"
#include "tools/cli/policy/news.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/options.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

struct wait_options {
	bool output, follow;
	const char *timeout;
};

struct wait_state {
	const struct session *session;
	struct news news;
	bool is_in_line; /* the output so far ends within one */
};

static void wait_state_free(struct wait_state *state)
{
	news_free(&state->news);
}

static int print_output(void *context, const char *data, size_t size, struct error *err)
{
	((struct wait_state *)context)->is_in_line = data[size - 1] != '\n';
	return result_print_content(NULL, data, size, err);
}

/* The terminal may be a pager's, or that of whatever runs in the foreground. */
static bool stderr_takes_lines(void)
{
	struct termios modes;

	return tcgetattr(STDERR_FILENO, &modes) < 0 ||
	       ((modes.c_lflag & ICANON) && tcgetpgrp(STDERR_FILENO) == getpgrp());
}

static void tell_news(void *context, const struct wait_result *so_far)
{
	struct wait_state *state = context;
	struct command_news *calls = &state->news.calls;

	if (!state->news.session)
		news_open(&state->news, state->session, so_far->log_mark);
	if (!calls->is_due(calls) || !stderr_takes_lines())
		return;
	if (state->is_in_line && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO))
		(void)fputc('\n', stderr);
	state->is_in_line = false;
	calls->tell(calls);
}

static int parse_request(const struct cli_args *args, struct wait_request *request,
			 struct error *err)
{
	const struct wait_options *options = args->options;

	if (options->output || options->follow)
		request->output.write = print_output;
	if (!args->json && !args->quiet)
		request->meanwhile = tell_news;
	request->follow = options->follow;
	if (request->output.write && args->json)
		return cli_usage_error(
			err, "--%s and --json both use stdout; the JSON has the output's path",
			options->follow ? "follow" : "output");
	if (options->timeout &&
	    value_duration_ms(options->timeout, &request->timeout_ms, err) < 0) {
		error_prefix(err, "--timeout");
		return cli_fail(err, STATUS_USAGE, "usage");
	}
	return args->operand_count ? parse_command_number(args->operands[0], &request->number, err)
				   : 0;
}

static void print_json(const struct session *session, const struct wait_result *waited)
{
	json_t *result = result_new(session);

	json_object_set_new(result, "number", json_integer(waited->number));
	json_object_set_new(result, "running", json_boolean(!waited->ended));
	json_object_set_new(result, "exit",
			    waited->ended ? json_integer(waited->status) : json_null());
	cli_json_set_path(result, "output", waited->output_path);
	cli_json_print(result);
}

static int wait_main(const struct cli_args *args, struct error *err)
{
	scoped(wait_state_free) struct wait_state state = { 0 };
	struct wait_request request = { .output.context = &state };
	scoped_wait_result waited = { 0 };
	scoped_session *session = NULL;

	if (parse_request(args, &request, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0)
		return error_result(err);
	state.session = session;
	if (api_wait(session, &request, &waited, err) < 0)
		return error_result(err);

	if (request.meanwhile) {
		json_auto_t *refusals =
			cli_refusals_between(session, waited.log_mark, waited.until_ns);

		news_tell_rest(&state.news, refusals, waited.status);
	}
	if (args->json)
		print_json(session, &waited);
	else if (!waited.ended)
		cli_note("command %u is still running; 'scratchfs kill -s %s %u' ends it",
			 waited.number, session->name, waited.number);
	return waited.ended ? waited.status : COMMAND_TIMED_OUT;
}

const struct cli_command cmd_wait = {
	.name = "wait",
	.operands = "[NUMBER]",
	.operands_max = 1,
	.summary = "Wait for a command from 'run --detach', and return its status",
	.description =
		"A session numbers its detached commands from 1. The default is the latest.\n",
	.examples = "scratchfs wait -s build\n"
		    "scratchfs wait -s build --follow --timeout 10m 2\n",
	.flags =
		(const struct cli_flag[]){
			{ "output", 0, CLI_BOOL, offsetof(struct wait_options, output), NULL,
			  "Then print what the command printed" },
			{ "follow", 'f', CLI_BOOL, offsetof(struct wait_options, follow), NULL,
			  "Print that as it comes" },
			{ "timeout", 0, CLI_STRING, offsetof(struct wait_options, timeout),
			  "DURATION", "Give up then with 124, and leave the command running" },
			{ 0 },
		},
	.options_size = sizeof(struct wait_options),
	.run = wait_main,
};
