#include "policy/load/value.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/policy/view.h"

struct policy_options {
	bool all;
	const char *unpublish;
};

static json_t *setting_json(const struct setting *setting)
{
	json_t *object = json_object();

	json_object_set_new(object, "key", cli_json_text(setting_name(setting)));
	cli_json_set_path(object, "value", setting->operand);
	json_object_set_new(object, "origin", cli_json_text(setting->origin));
	return object;
}

static void print_json(const struct policy_view *view)
{
	const struct policy_terms *terms = policy_terms(view->result.policy);
	json_t *object = cli_json_about(view->name), *settings = json_array();

	cli_json_set_path(object, "workspace", terms->workspace);
	json_object_set_new(object, "mode", cli_json_text(mode_name(terms->mode)));
	json_object_set_new(object, "net", cli_json_text(network_name(terms->net.mode)));
	json_object_set_new(object, "ask", json_boolean(terms->ask));
	json_object_set_new(object, "root", json_boolean(terms->root));
	settings_each(policy_settings(view->result.policy), setting)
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
		settings_each(policy_settings(view->result.policy), setting) {
			if (setting->key != key)
				continue;
			if (options->all || is_worth_showing(setting))
				cli_print(stdout, "%-11s %s%s%s  (%s)\n", setting_name(setting),
					  setting->operand, *setting->role ? " as ~/" : "",
					  setting->role, setting->origin);
			else
				folded++;
		}
	}
	if (folded > 0)
		printf("and %zu default rules; --all lists them\n", folded);
}

static int policy_run(const struct cli_args *args, struct error *err)
{
	const struct policy_options *options = args->options;
	scoped_policy_view view = { 0 };

	if (policy_view_open(args, options->unpublish, &view, err) < 0)
		return error_result(err);
	if (args->json)
		print_json(&view);
	else if (!args->quiet || !(args->setting_count || options->unpublish))
		print_text(&view, options);

	const struct net_policy *net = &policy_terms(view.result.policy)->net;
	for (size_t i = 0; view.session && args->setting_count && i < net->publication_count; i++)
		if (net->publications[i].host == 0)
			cli_note("'scratchfs ports' says which port leads to %u",
				 net->publications[i].inner);
	return STATUS_DONE;
}

const struct cli_command cmd_policy = {
	.name = "policy",
	.summary = "Show a session's policy, or change it",
	.description =
		"With options it changes the policy, which may widen it, and records that in the\n"
		"audit log. The mode, --root, --net host and most limits change only while the\n"
		"session is stopped. With no session, it shows what a new one would get.\n",
	.examples = "scratchfs policy -s agent\n"
		    "scratchfs policy -s agent --show ~/.aws/config --net public\n"
		    "scratchfs policy --profile claude\n",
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
	.traits = CLI_PAGE_ACTS,
	.run = policy_run,
};
