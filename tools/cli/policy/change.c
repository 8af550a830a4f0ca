#include "tools/cli/policy/change.h"

#include "session/api/policy/access.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/policy/view.h"
#include "tools/cli/select.h"

static const char *const done_words[AUDIT_KINDS] = {
	[AUDIT_GRANT] = "granted",
	[AUDIT_REVOKE] = "revoked",
	[AUDIT_ALLOW] = "allowed",
	[AUDIT_DISALLOW] = "disallowed",
};

static void print_json(enum audit_kind action, const struct access_result *result)
{
	json_t *object = cli_json_new(), *targets = json_array(), *sessions = json_array();

	settings_each(&result->rules, rule)
		json_array_append_new(targets, cli_json_text(rule->operand));
	for (size_t i = 0; i < result->sessions.count; i++)
		json_array_append_new(sessions, cli_json_text(result->sessions.items[i]));
	json_object_set_new(object, done_words[action], targets);
	json_object_set_new(object, "always", json_boolean(result->always));
	json_object_set_new(object, "sessions", sessions);
	if (action == AUDIT_GRANT)
		json_object_set_new(object, "changes_in_layer",
				    json_integer((json_int_t)result->covered.count));
	cli_json_print(object);
}

int cli_change_access(const struct cli_args *args, enum audit_kind action, struct error *err)
{
	const struct access_options *options = args->options;
	scoped_session *session = NULL;
	scoped_free char *workspace = NULL;
	scoped_policy_request place = { 0 };
	scoped_access_result result = { 0 };

	if (options->always && !args->session
		    ? cli_workspace(args, &workspace, err) < 0
		    : cli_open_session(args, SESSION_WRITE, &session, err) < 0)
		return error_result(err);
	if (cli_policy_request(args, workspace, &place, err) < 0)
		return error_result(err);

	const struct access_request request = {
		action,
		(const char *const *)args->operands,
		args->operand_count,
		options->always,
		options->force,
		place,
	};
	const int r = api_access(session, &request, &result, err);
	for (size_t i = 0; i < result.warnings.count; i++)
		cli_warn("%s", result.warnings.items[i]);
	if (r < 0)
		return cli_blame_input(err);
	cli_warn_of_covered(&result.covered);

	if (args->json) {
		print_json(action, &result);
		return STATUS_DONE;
	}
	settings_each(&result.rules, rule)
		cli_say("%s: %s %s", result.always ? "always" : session->name, done_words[action],
			rule->operand);
	return STATUS_DONE;
}
