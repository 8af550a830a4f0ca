#include "session/api/policy/check.h"

#include <string.h>

#include "base/array.h"
#include "session/api/policy/completion.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/policy/view.h"

struct check_options {
	bool complete;
};

static int add_completion(json_t *object, const char *typed, struct error *err)
{
	scoped_completion completion = { 0 };

	if (api_complete_path(typed, &completion, err) < 0)
		return error_result(err);

	json_t *directories = json_array();
	for (size_t i = 0; i < completion.directories.count; i++)
		json_array_append_new(directories, cli_json_text(completion.directories.items[i]));
	cli_json_set_path(object, "resolved", completion.resolved.data);
	json_object_set_new(object, "exists", json_boolean(completion.exists));
	json_object_set_new(object, "completions", directories);
	return 0;
}

static int print_json(const struct cli_args *args, const char *session,
		      const struct check_result *result, struct error *err)
{
	const struct check_options *options = args->options;
	json_auto_t *object = cli_json_about(session);

	json_object_set_new(object, "access", cli_json_text(args->operands[0]));
	cli_json_set_path(object, "target", result->target.data);
	json_object_set_new(object, "allowed", json_boolean(result->allowed));
	json_object_set_new(object, "route", cli_json_text(result->route));
	json_object_set_new(object, "rule", cli_json_text(result->rule.data));
	if (options->complete && add_completion(object, args->operands[1], err) < 0)
		return error_result(err);
	cli_json_print(take_ptr(object));
	return 0;
}

static int check_run(const struct cli_args *args, struct error *err)
{
	static const char *const words[] = {
		[CHECK_READ] = "read",
		[CHECK_WRITE] = "write",
		[CHECK_CONNECT] = "connect",
	};
	const char *access = args->operands[0];
	struct check_request request = { .target = args->operands[1] };
	scoped_policy_view view = { 0 };
	scoped_check_result result = { 0 };

	while (strcmp(words[request.access], access) != 0)
		if (++request.access == ARRAY_SIZE(words))
			return cli_usage_error(err, "'%s' is not read, write or connect", access);
	if (policy_view_open(args, NULL, &view, err) < 0)
		return error_result(err);
	if (api_check(view.result.policy, &request, &result, err) < 0)
		return cli_blame_input(err);

	if (args->json && print_json(args, view.name, &result, err) < 0)
		return error_result(err);
	if (!args->json && !args->quiet) {
		cli_print(stdout, "%s: %s %s\n", result.allowed ? "allowed" : "denied", access,
			  result.target.data);
		cli_print(stdout, "  route: %s\n", result.route);
		cli_print(stdout, "  rule:  %s\n", result.rule.data);
	}
	return result.allowed ? STATUS_DONE : STATUS_FAILED;
}

const struct cli_command cmd_check = {
	.name = "check",
	.operands = "read|write|connect TARGET",
	.operands_min = 2,
	.operands_max = 2,
	.summary = "Say whether the policy allows something, and by which rule",
	.description = "Exits 0 if it does and 1 if not. It also works inside a session.\n",
	.examples = "scratchfs check read ~/.ssh/id_ed25519\n"
		    "scratchfs check connect registry.npmjs.org:443\n",
	.flags =
		(const struct cli_flag[]){
			{ "complete", 0, CLI_BOOL, offsetof(struct check_options, complete), NULL,
			  "With --json, add the directories that start with TARGET", CLI_PAGE_MAY },
			{ 0 },
		},
	.options_size = sizeof(struct check_options),
	.traits = CLI_PAGE_READS,
	.run = check_run,
};
