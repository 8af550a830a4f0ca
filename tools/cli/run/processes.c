/* ps and kill. */
#include "session/api/run/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/options.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

struct kill_options {
	bool force;
};

static void print_commands_json(const struct session *session, const struct ps_result *running)
{
	json_t *result = result_new(session), *commands = json_array();

	for (const struct ps_command *command = running->items;
	     command < running->items + running->count; command++)
		json_array_append_new(commands, json_pack("{sI so sb so}", "number",
							  (json_int_t)command->number, "command",
							  cli_json_text(command->line), "detached",
							  command->detached, "started",
							  cli_json_time(command->started_ns)));
	json_object_set_new(result, "commands", commands);
	cli_json_print(result);
}

static int ps_main(const struct cli_args *args, struct error *err)
{
	scoped_ps_result running = { 0 };
	scoped_session *session = NULL;

	if (cli_find_session(args, SESSION_READ, &session, err) < 0 ||
	    api_ps(session, &running, err) < 0)
		return error_result(err);

	if (args->json) {
		print_commands_json(session, &running);
		return STATUS_DONE;
	}
	if (running.count == 0)
		cli_say("%s: no command is running", session->name);
	else
		printf("%7s  %4s  %s\n", "NUMBER", "AGE", "COMMAND");
	for (size_t i = 0; i < running.count; i++)
		cli_print(stdout, "%7u  %4s  %s\n", running.items[i].number,
			  result_age(running.items[i].started_ns).text, running.items[i].line);
	return STATUS_DONE;
}

const struct cli_command cmd_ps = {
	.name = "ps",
	.summary = "List the commands that are running in a session",
	.description =
		"A detached command has the number that 'wait' takes. Any other has the process\n"
		"id of its 'run'.\n",
	.examples = "scratchfs ps -s dev\n",
	.run = ps_main,
};

static int kill_main(const struct cli_args *args, struct error *err)
{
	const struct kill_options *options = args->options;
	struct kill_request request = { .force = options->force };
	struct kill_result killed = { 0 };
	scoped_session *session = NULL;

	if (parse_command_number(args->operands[0], &request.number, err) < 0 ||
	    cli_find_session(args, SESSION_WRITE, &session, err) < 0 ||
	    api_kill(session, &request, &killed, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *result = result_new(session);

		json_object_set_new(result, "number", json_integer(request.number));
		json_object_set_new(result, "was_running", json_boolean(killed.was_running));
		cli_json_print(result);
	} else {
		cli_say("%s: command %u %s", session->name, request.number,
			killed.was_running ? "was ended" : "had ended already");
	}
	return STATUS_DONE;
}

const struct cli_command cmd_kill = {
	.name = "kill",
	.operands = "NUMBER",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "End one command, with all that it started",
	.description = "They get SIGTERM, and SIGKILL if they are still there after 5 seconds.\n"
		       "'scratchfs ps' has the numbers.\n",
	.examples = "scratchfs kill -s dev 2\n",
	.flags =
		(const struct cli_flag[]){
			{ "force", 0, CLI_BOOL, offsetof(struct kill_options, force), NULL,
			  "Kill them at once" },
			{ 0 },
		},
	.options_size = sizeof(struct kill_options),
	.run = kill_main,
};
