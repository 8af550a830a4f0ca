/* `steps` and `blame`, which list the same things. */
#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "session/api/steps/steps.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/pager.h"
#include "tools/cli/select.h"
#include "tools/cli/steps/commands.h"

#define FOLLOW_INTERVAL_MS 200
#define COMMAND_BYTES_SHOWN 200

struct steps_options {
	bool follow;
};

static json_t *describe(const struct step_summary *step, json_t *object)
{
	json_object_update_new(
		object,
		json_pack("{sI so so sI sI sI sI sb sb}", "number", (json_int_t)step->number,
			  "time", cli_json_time(step->time_ns), "command",
			  cli_json_text(step->command), "changes", (json_int_t)step_changes(step),
			  "added", (json_int_t)step->counts[STEP_ADDED], "modified",
			  (json_int_t)step->counts[STEP_MODIFIED], "deleted",
			  (json_int_t)step->counts[STEP_DELETED], "under_way", step->under_way,
			  "reverted", step->is_reverted));
	return object;
}

static void print_heading(void)
{
	printf("STEP  %-19s  %-11s  COMMAND\n", "BEGAN", "CHANGES");
}

static void print_row(const struct step_summary *step)
{
	static const char signs[STEP_EFFECTS] = { '+', '~', '-' };
	scoped_buffer counts = { 0 };

	for (size_t effect = 0; effect < STEP_EFFECTS; effect++)
		if (step->counts[effect] > 0)
			(void)buffer_printf(&counts, "%s%c%zu", counts.size ? " " : "",
					    signs[effect], step->counts[effect]);
	cli_print(stdout, "%4" PRIu64 "  %s  %-11s  %s%.*s%s\n", step->number,
		  cli_local_time(step->time_ns).text, counts.data ?: "",
		  step->is_reverted ? "(reverted) " : "", COMMAND_BYTES_SHOWN, step->command,
		  strlen(step->command) > COMMAND_BYTES_SHOWN ? "..." : "");
}

static void print_steps(const struct cli_args *args, const struct session *session,
			const struct steps_result *steps)
{
	if (args->json) {
		json_t *report = cli_json_about(session->name), *list = json_array();

		for (size_t i = 0; i < steps->count; i++)
			json_array_append_new(list, describe(&steps->items[i], json_object()));
		json_object_set_new(report, "steps", list);
		cli_json_print(report);
	} else if (steps->count > 0) {
		cli_pager_start();
		print_heading();
		for (size_t i = 0; i < steps->count; i++)
			print_row(&steps->items[i]);
	}
}

/* Prints each step once it is over. Ends when the session is discarded, or nobody reads. */
static int follow(const struct cli_args *args, struct session *session, struct error *err)
{
	struct steps_request request = { 0 };

	if (!args->json)
		print_heading();
	do {
		scoped_steps_result steps = { 0 };

		int r = api_steps(session, &request, &steps, err);
		if (r < 0)
			return r == -ENOENT ? STATUS_DONE : r;
		for (size_t i = 0; i < steps.count && !steps.items[i].under_way; i++) {
			if (args->json)
				cli_json_print(describe(&steps.items[i], cli_json_new()));
			else
				print_row(&steps.items[i]);
			request.first = steps.items[i].number + 1;
		}
	} while (fflush(stdout) == 0 &&
		 poll(&(struct pollfd){ STDOUT_FILENO }, 1, FOLLOW_INTERVAL_MS) == 0);
	return STATUS_DONE;
}

static int steps_run(const struct cli_args *args, struct error *err)
{
	const struct steps_options *options = args->options;
	scoped_session *session = NULL;
	scoped_steps_result steps = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0)
		return error_result(err);
	if (options->follow)
		return follow(args, session, err);
	if (api_steps(session, &(struct steps_request){ 0 }, &steps, err) < 0)
		return error_result(err);
	cli_mention_direct_mode(args, session);
	if (steps.count == 0 && !args->json)
		cli_note("session '%s' has no steps", session->name);
	print_steps(args, session, &steps);
	return STATUS_DONE;
}

const struct cli_command cmd_steps = {
	.name = "steps",
	.summary = "List the things that a session's commands did",
	.description =
		"A step is one thing that a command started, such as an agent's shell call, or a\n"
		"stretch of its own writes. Paths are counted as +added, ~modified and -deleted.\n",
	.examples = "scratchfs steps\n"
		    "scratchfs diff --step 3\n"
		    "scratchfs restore step-3\n"
		    "scratchfs steps --follow --json\n",
	.flags =
		(const struct cli_flag[]){
			{ "follow", 'f', CLI_BOOL, offsetof(struct steps_options, follow), NULL,
			  "Go on printing steps as they end, one to a line" },
			{ 0 },
		},
	.options_size = sizeof(struct steps_options),
	.traits = CLI_ASKS_DAEMON | CLI_PAGE_READS,
	.run = steps_run,
};

static int blame_run(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	scoped_steps_result steps = { 0 };
	scoped_cli_selection here = { 0 };
	scoped(pattern_free) struct pattern path = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    cli_selection_locate(args, session, &here, err) < 0 ||
	    pattern_parse(here.directory, args->operands[0], &path, err) < 0 ||
	    api_steps(session, &(struct steps_request){ .path = path.path }, &steps, err) < 0)
		return error_result(err);
	if (steps.count == 0 && !args->json)
		cli_note("no step of session '%s' changed '%s'", session->name, path.path);
	print_steps(args, session, &steps);
	return STATUS_DONE;
}

const struct cli_command cmd_blame = {
	.name = "blame",
	.operands = "PATH",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "List the steps that changed a path",
	.description =
		"For a directory, those that changed anything beneath it. It follows renames.\n",
	.examples = "scratchfs blame src/main.c\nscratchfs blame ~/.bashrc\n",
	.traits = CLI_ASKS_DAEMON,
	.run = blame_run,
};
