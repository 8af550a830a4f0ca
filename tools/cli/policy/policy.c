#include "policy/audit/audit.h"
#include "policy/load/value.h"
#include "policy/quote.h"
#include "session/daemon/guard.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/policy/covered.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/policy/view.h"
#include "tools/cli/select.h"

struct policy_options {
	bool all;
	const char *unpublish;
};

static json_t *setting_json(const struct setting *setting)
{
	json_t *object = json_object();

	json_object_set_new(object, "key", cli_json_text(setting_key_name(setting->key)));
	cli_json_set_path(object, "value", setting->operand);
	json_object_set_new(object, "origin", cli_json_text(setting->origin));
	return object;
}

static void print_json(const struct policy_view *view)
{
	const struct policy_terms *terms = policy_terms(view->policy);
	json_t *object = cli_json_about(view->name), *settings = json_array();

	cli_json_set_path(object, "workspace", terms->workspace);
	json_object_set_new(object, "mode", cli_json_text(mode_name(terms->mode)));
	json_object_set_new(object, "net", cli_json_text(network_name(terms->net.mode)));
	json_object_set_new(object, "ask", json_boolean(terms->ask));
	json_object_set_new(object, "root", json_boolean(terms->root));
	settings_each(policy_settings(view->policy), setting)
		json_array_append_new(settings, setting_json(setting));
	json_object_set_new(object, "settings", settings);
	cli_json_print(object);
}

static bool is_worth_showing(const struct setting *setting)
{
	return !setting->derived &&
	       (setting->source != SOURCE_DEFAULT || setting->key == KEY_MODE ||
		setting->key == KEY_NET || setting->key == KEY_WORKSPACE);
}

static void print_text(const struct policy_view *view, const struct policy_options *options)
{
	size_t folded = 0;

	for (enum setting_key key = 0; key < KEY_COUNT; key++) {
		settings_each(policy_settings(view->policy), setting) {
			if (setting->key != key)
				continue;
			if (options->all || is_worth_showing(setting))
				cli_print(stdout, "%-11s %s  (%s)\n", setting_key_name(key),
					  setting->operand, setting->origin);
			else
				folded++;
		}
	}
	if (folded > 0)
		printf("and %zu default rules, most of which hide credentials; --all lists them\n",
		       folded);
}

static int audit_options(const struct cli_args *args, const struct session *session,
			 struct error *err)
{
	const struct policy_options *options = args->options;
	scoped_buffer line = { 0 };

	for (size_t i = 0; i < args->setting_count; i++) {
		const struct cli_setting *option = &args->settings[i];

		if (buffer_printf(&line, "%s--%s", i ? " " : "", option->name) < 0 ||
		    (option->value && quote_word(&line, option->value) < 0))
			return error_no_memory(err);
	}
	if (options->unpublish &&
	    buffer_printf(&line, "%s--unpublish %s", line.size ? " " : "", options->unpublish) < 0)
		return error_no_memory(err);
	return audit_note(session->dir_fd, &(struct audit_event){ AUDIT_POLICY, line.data }, err);
}

static int change(const struct cli_args *args, struct policy_view *view, struct error *err)
{
	const struct policy_options *options = args->options;
	scoped_policy_request request = { 0 };
	scoped_policy_edit edit = { 0 };
	scoped_policy *before = NULL;

	if (cli_open_session(args, SESSION_WRITE, &view->session, err) < 0 ||
	    session_load_policy(view->session, &before, err) < 0 ||
	    cli_policy_request(args, view->session->workspace, &request, err) < 0)
		return error_result(err);
	if (policy_edit_from_options(before, &request, &edit, err) < 0)
		return err->code == EINVAL ? cli_fail(err, STATUS_USAGE, "usage")
					   : error_result(err);
	if (options->unpublish && policy_edit_unpublish(before, options->unpublish, &edit, err) < 0)
		return error_result(err);
	if (session_edit_policy(view->session, &edit, GUARD_PATIENT, err) < 0 ||
	    audit_options(args, view->session, err) < 0)
		return error_result(err);
	view->name = view->session->name;
	cli_warn_of_covered_changes(view->session);
	return session_load_policy(view->session, &view->policy, err);
}

static int policy_run(const struct cli_args *args, struct error *err)
{
	const struct policy_options *options = args->options;
	const bool changes = args->setting_count || options->unpublish;
	scoped_policy_view view = { 0 };

	if ((changes ? change(args, &view, err) : policy_view_open(args, &view, err)) < 0)
		return error_result(err);
	if (args->json)
		print_json(&view);
	else if (!args->quiet || !changes)
		print_text(&view, args->options);
	return STATUS_DONE;
}

const struct cli_command cmd_policy = {
	.name = "policy",
	.summary = "Show a session's policy, or change it",
	.description =
		"With options it changes the policy, which may widen it, and records that in the\n"
		"audit log. The mode, --root, --net host and most limits change only while the\n"
		"session is stopped.\n",
	.examples = "scratchfs policy -s agent\n"
		    "scratchfs policy -s agent --show ~/.npmrc --net public\n",
	.flags =
		(const struct cli_flag[]){
			{ "all", 0, CLI_BOOL, offsetof(struct policy_options, all), NULL,
			  "List the default rules too" },
			{ "unpublish", 0, CLI_STRING, offsetof(struct policy_options, unpublish),
			  "PORT", "Stop publishing a port" },
			{ 0 },
		},
	.shared_flags = policy_flags,
	.options_size = sizeof(struct policy_options),
	.run = policy_run,
};
