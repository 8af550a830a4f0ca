#include <string.h>

#include "base/clock.h"
#include "policy/policy.h"
#include "session/control/control.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/change.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/select.h"

struct approve_options {
	const char *lasting;
};

/* One request of a reply to "requests". */
struct waiting {
	struct field id, access, target, since;
};

static bool next_waiting(const struct fields *reply, struct waiting *waiting)
{
	return fields_next(reply, "id", &waiting->id) &&
	       fields_next(reply, "access", &waiting->access) &&
	       fields_next(reply, "target", &waiting->target) &&
	       fields_next(reply, "since", &waiting->since);
}

/* With no daemon nothing waits, and the reply stays empty. */
static int call(struct session *session, const char *name, struct message *request,
		struct message *reply, struct error *err)
{
	if (session_attach(session, SESSION_READ, err) < 0)
		return error_result(err);

	int r = session_is_running(session) ? session_call(session, name, request, reply, err) : 0;
	session_detach(session);
	return r;
}

static json_t *describe(json_t *object, const struct waiting *waiting)
{
	json_object_set_new(object, "id", cli_json_text(waiting->id.value));
	json_object_set_new(object, "access", cli_json_text(waiting->access.value));
	cli_json_set_path(object, "target", waiting->target.value);
	json_object_set_new(object, "since",
			    cli_json_time(strtoll(waiting->since.value, NULL, 10)));
	return object;
}

static int requests_run(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	scoped_message reply = { 0 };
	struct waiting waiting = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    call(session, "requests", NULL, &reply, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *object = cli_json_about(session->name), *items = json_array();

		while (next_waiting(&reply.fields, &waiting))
			json_array_append_new(items, describe(json_object(), &waiting));
		json_object_set_new(object, "requests", items);
		cli_json_print(object);
		return STATUS_DONE;
	}
	if (!fields_string(&reply.fields, "id"))
		cli_say("%s: nothing is waiting", session->name);
	while (next_waiting(&reply.fields, &waiting)) {
		int64_t waited_ns =
			clock_ns(CLOCK_REALTIME) - strtoll(waiting.since.value, NULL, 10);

		cli_print(stdout, "%-4s %4jds  %-7s  %s\n", waiting.id.value,
			  (intmax_t)(waited_ns / NS_PER_SECOND), waiting.access.value,
			  waiting.target.value);
	}
	return STATUS_DONE;
}

/* The rule by which every session of the workspace would be allowed the same. */
static int standing_rule(const struct session *session, const struct waiting *waiting,
			 struct settings *list, struct error *err)
{
	bool writes = strcmp(waiting->access.value, "write") == 0;
	struct setting rule = { writes ? KEY_WRITE : KEY_ALLOW, SOURCE_SAVED, waiting->target.value,
				.origin = "scratchfs approve --for always" };
	scoped_policy *policy = NULL;

	if (session_load_policy(session, &policy, err) < 0)
		return error_result(err);
	if (writes) {
		struct verdict verdict = policy_judge(policy, rule.value);

		if (verdict.rule->key != KEY_MODE || verdict.approved != ROUTE_HOST) {
			err->hint = "use --for session, and leave that rule out of later sessions";
			return error_set(err, EPERM, "no standing grant can lift the rule: %s",
					 verdict.rule->text);
		}
	}
	return settings_add(list, &rule, err);
}

static int send_answer(struct session *session, const struct waiting *waiting, const char *word,
		       struct error *err)
{
	bool always = strcmp(word, "always") == 0;
	scoped_message request = { 0 };
	scoped_settings standing = { 0 };

	if (always && standing_rule(session, waiting, &standing, err) < 0)
		return error_result(err);
	fields_add_string(&request.fields, "id", waiting->id.value);
	fields_add_string(&request.fields, "answer", always ? "session" : word);
	if (call(session, "answer", &request, NULL, err) < 0)
		return error_result(err);
	return always ? cli_save_grants(session->workspace, &standing, err) : 0;
}

static int answer(const struct cli_args *args, const char *word, struct error *err)
{
	scoped_session *session = NULL;
	scoped_message reply = { 0 };
	struct waiting waiting = { 0 };

	if (cli_open_session(args, SESSION_WRITE, &session, err) < 0 ||
	    call(session, "requests", NULL, &reply, err) < 0)
		return error_result(err);
	do {
		if (!next_waiting(&reply.fields, &waiting)) {
			err->hint = "it was answered or timed out; 'scratchfs requests' lists "
				    "those that wait";
			return error_set(err, ENOENT, "no request '%s' is waiting in session '%s'",
					 args->operands[0], session->name);
		}
	} while (strcmp(waiting.id.value, args->operands[0]) != 0);
	if (send_answer(session, &waiting, word, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *object = describe(cli_json_about(session->name), &waiting);

		json_object_set_new(object, "answer", cli_json_text(word));
		cli_json_print(object);
	} else {
		cli_say("%s: %s %s %s", session->name,
			strcmp(word, "deny") == 0 ? "denied" : "approved", waiting.access.value,
			waiting.target.value);
	}
	return STATUS_DONE;
}

static int approve_run(const struct cli_args *args, struct error *err)
{
	const char *word = ((const struct approve_options *)args->options)->lasting ?: "once";

	if (strcmp(word, "once") != 0 && strcmp(word, "session") != 0 &&
	    strcmp(word, "always") != 0)
		return cli_usage_error(err, "--for takes once, session or always, not '%s'", word);
	return answer(args, word, err);
}

static int deny_run(const struct cli_args *args, struct error *err)
{
	return answer(args, "deny", err);
}

const struct cli_command cmd_requests = {
	.name = "requests",
	.summary = "List what a session under --ask is waiting for",
	.examples = "scratchfs requests\n",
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
			  "once (default), session or always" },
			{ 0 },
		},
	.options_size = sizeof(struct approve_options),
	.run = approve_run,
};

const struct cli_command cmd_deny = {
	.name = "deny",
	.operands = "ID",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Refuse a waiting write or connection",
	.examples = "scratchfs deny 3\n",
	.run = deny_run,
};
