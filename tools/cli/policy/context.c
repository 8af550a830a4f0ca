#include "session/api/policy/context.h"

#include "policy/load/value.h"
#include "tools/cli/json.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/policy/view.h"

static int context_run(const struct cli_args *args, struct error *err)
{
	scoped_policy_view view = { 0 };
	scoped_free char *text = NULL;

	if (policy_view_open(args, NULL, &view, err) < 0 ||
	    api_context(view.result.policy, &text, err) < 0)
		return error_result(err);
	if (!args->json) {
		fputs(text, stdout);
		return STATUS_DONE;
	}

	json_t *object = cli_json_about(view.name);
	json_object_set_new(object, "mode",
			    cli_json_text(mode_name(policy_terms(view.result.policy)->mode)));
	json_object_set_new(object, "text", cli_json_text(text));
	cli_json_print(object);
	return STATUS_DONE;
}

const struct cli_command cmd_context = {
	.name = "context",
	.summary = "Describe the policy in a few lines, for a model's prompt",
	.description = "It also works inside a session.\n",
	.examples = "scratchfs context -s agent\n",
	.run = context_run,
};
