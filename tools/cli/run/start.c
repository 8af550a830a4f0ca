#include <string.h>

#include "tools/cli/dispatch.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/options.h"
#include "tools/cli/run/result.h"

/* Values are never stored, and `start` has no command to give one to. */
static int refuse_values(const struct cli_args *args, struct error *err)
{
	for (size_t i = 0; i < args->setting_count; i++) {
		const struct cli_setting *setting = &args->settings[i];

		if (strcmp(setting->name, "env") == 0 && strchr(setting->value, '='))
			return cli_usage_error(
				err,
				"a value given with --env holds for one command: give it to 'run'");
	}
	return 0;
}

static int bring_up(struct run_entry *entry, const struct cli_args *args, struct error *err)
{
	if (refuse_values(args, err) < 0 || entry_open(entry, args, err) < 0)
		return error_result(err);
	if (!entry->entered.session)
		return cli_usage_error(err, "--mode off has no session to start");
	return api_start(&entry->entered, err);
}

static json_t *describe(const struct run_entry *entry, const struct error *failure)
{
	json_t *result = result_new(entry->entered.session);

	json_object_set_new(result, "started", json_boolean(!failure));
	if (failure) {
		cli_json_set_error(result, cli_error_code(failure), failure);
		return result;
	}
	cli_json_set_published(result, &entry->published);
	json_object_set_new(result, "created", json_boolean(entry->entered.created));
	cli_json_set_path(result, "workspace", entry->entered.session->workspace);
	return result;
}

static int start_main(const struct cli_args *args, struct error *err)
{
	const struct run_options *options = args->options;
	scoped_entry entry = { 0 };
	scoped_fd result_fd = -1;

	int r = result_open(options->result, &result_fd, err);
	if (r < 0)
		return r;

	r = bring_up(&entry, args, err);
	json_auto_t *result = describe(&entry, r < 0 ? err : NULL);
	if (result_write(result_fd, result, err) < 0 || r < 0)
		return error_result(err);

	if (args->json)
		cli_json_print(json_incref(result));
	else
		(void)puts(entry.entered.session->name);
	return STATUS_DONE;
}

const struct cli_command cmd_start = {
	.name = "start",
	.summary = "Keep a session up between commands",
	.description =
		"Creates or resumes a session, and prints its name. Until 'stop', whatever its\n"
		"commands leave running stays.\n",
	.examples = "scratchfs start -s dev --publish 3000\n"
		    "scratchfs run -s dev --detach -- npm start\n",
	.traits = CLI_RUNS_COMMAND,
	.flags = run_flags,
	.shared_flags = policy_flags,
	.options_size = sizeof(struct run_options),
	.run = start_main,
};
