#include "session/api/policy/requests.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "session/client/client.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/advice.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/select.h"

struct requests_options {
	bool all;
};

struct approve_options {
	const char *lasting;
};

static json_t *describe(json_t *object, const struct waiting *waiting)
{
	json_object_set_new(object, "id", json_sprintf("%" PRIu64, waiting->id));
	json_object_set_new(object, "access", cli_json_text(waiting->access));
	cli_json_set_path(object, "target", waiting->target);
	json_object_set_new(object, "since", cli_json_time(waiting->since_ns));
	json_object_set_new(object, "deletes", json_boolean(waiting->deletes));
	cli_json_set_step(object, waiting->step, waiting->command);
	return object;
}

static const char *verb_of(const struct waiting *waiting)
{
	return waiting->deletes ? "delete" : waiting->access;
}

static void print_waiting(const struct waiting *waiting)
{
	const int64_t waited_ns = clock_ns(CLOCK_REALTIME) - waiting->since_ns;

	cli_print(stdout, "%-4" PRIu64 " %4jds  %-7s  %s", waiting->id,
		  (intmax_t)(waited_ns / NS_PER_SECOND), verb_of(waiting), waiting->target);
	cli_print_step(waiting->step, waiting->command);
	putchar('\n');
}

/* A session that has ended or does not answer must not hide the others' requests. */
static void add_requests(const struct cli_args *args, struct session *session, json_t *items)
{
	scoped_requests_result result = { 0 };
	struct session_state daemon;
	struct error err = { 0 };

	if (session_get_state(session, &daemon, &err) < 0 ||
	    (daemon.running && api_requests(session, &result, &err) < 0))
		cli_warn("%s", err.message);
	for (size_t i = 0; i < result.count; i++) {
		json_t *item =
			json_pack("{ss ss}", "session", session->name, "session_id", session->id);

		json_array_append_new(items, describe(item, &result.items[i]));
		if (args->json)
			continue;
		printf("%s: ", session->name);
		print_waiting(&result.items[i]);
	}
}

static int list_all(const struct cli_args *args, struct error *err)
{
	scoped_free char *workspace = NULL;
	scoped_session_list sessions = { 0 };
	json_auto_t *items = json_array();

	if (cli_workspace(args, &workspace, err) < 0 ||
	    session_list(SESSIONS_LIVE, workspace, &sessions, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < sessions.count; i++)
		add_requests(args, sessions.items[i], items);
	if (args->json) {
		json_t *object = cli_json_new();

		json_object_set(object, "requests", items);
		cli_json_print(object);
	} else if (json_array_size(items) == 0) {
		cli_say("nothing is waiting");
	}
	return STATUS_DONE;
}

static int requests_run(const struct cli_args *args, struct error *err)
{
	const struct requests_options *options = args->options;
	scoped_session *session = NULL;
	scoped_requests_result result = { 0 };

	if (options->all)
		return list_all(args, err);
	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    api_requests(session, &result, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *object = cli_json_about(session->name), *items = json_array();

		for (size_t i = 0; i < result.count; i++)
			json_array_append_new(items, describe(json_object(), &result.items[i]));
		json_object_set_new(object, "requests", items);
		cli_json_print(object);
		return STATUS_DONE;
	}
	if (result.count == 0)
		cli_say("%s: nothing is waiting", session->name);
	for (size_t i = 0; i < result.count; i++)
		print_waiting(&result.items[i]);
	return STATUS_DONE;
}

static int give_answer(const struct cli_args *args, enum answer answer, struct error *err)
{
	scoped_session *session = NULL;
	scoped_requests_result result = { 0 };

	if (cli_open_session(args, SESSION_WRITE, &session, err) < 0 ||
	    api_answer(session, &(struct answer_request){ args->operands[0], answer }, &result,
		       err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *object = describe(cli_json_about(session->name), result.answered);

		json_object_set_new(object, "answer", cli_json_text(answer_name(answer)));
		cli_json_print(object);
	} else {
		cli_say("%s: %s %s %s", session->name,
			answer == ANSWER_DENY ? "denied" : "approved", verb_of(result.answered),
			result.answered->target);
	}
	return STATUS_DONE;
}

static int approve_run(const struct cli_args *args, struct error *err)
{
	const char *word = ((const struct approve_options *)args->options)->lasting ?: "once";

	for (enum answer answer = ANSWER_ONCE; answer < ANSWER_DENY; answer++)
		if (strcmp(word, answer_name(answer)) == 0)
			return give_answer(args, answer, err);
	return cli_usage_error(err, "--for takes once, session or always, not '%s'", word);
}

static int deny_run(const struct cli_args *args, struct error *err)
{
	return give_answer(args, ANSWER_DENY, err);
}

const struct cli_command cmd_requests = {
	.name = "requests",
	.summary = "List what a session under --ask is waiting for",
	.examples = "scratchfs requests\n",
	.flags =
		(const struct cli_flag[]){
			{ "all", 'a', CLI_BOOL, offsetof(struct requests_options, all), NULL,
			  "Those of all the workspace's sessions", CLI_PAGE_MAY },
			{ 0 },
		},
	.options_size = sizeof(struct requests_options),
	.traits = CLI_PAGE_READS,
	.run = requests_run,
};

const struct cli_command cmd_approve = {
	.name = "approve",
	.operands = "ID",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Let a waiting write or connection go on",
	.description = "For the session or always, a directory is approved with all beneath it.\n",
	.examples = "scratchfs approve 3\nscratchfs approve --for session 3\n",
	.flags =
		(const struct cli_flag[]){
			{ "for", 0, CLI_STRING, offsetof(struct approve_options, lasting), "TIME",
			  "once (default), session or always", CLI_PAGE_MAY },
			{ 0 },
		},
	.options_size = sizeof(struct approve_options),
	.traits = CLI_PAGE_ACTS,
	.run = approve_run,
};

const struct cli_command cmd_deny = {
	.name = "deny",
	.operands = "ID",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Refuse a waiting write or connection",
	.examples = "scratchfs deny 3\n",
	.traits = CLI_PAGE_ACTS,
	.run = deny_run,
};
