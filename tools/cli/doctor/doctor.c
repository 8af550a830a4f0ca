#include "session/api/sandbox/doctor/doctor.h"

#include <string.h>

#include "base/array.h"
#include "tools/cli/doctor/commands.h"
#include "tools/cli/hints/hints.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

static const struct {
	const char *word;
	enum cli_colour colour;
} outcomes[] = {
	[DOCTOR_OK] = { "ok", COLOUR_GREEN },
	[DOCTOR_WARNING] = { "warning", COLOUR_YELLOW },
	[DOCTOR_FAILED] = { "failed", COLOUR_RED },
	[DOCTOR_NOT_TRIED] = { "not tried", COLOUR_DIM },
};

static const char *title_of(const struct doctor_finding *finding)
{
	static const char *const titles[][2] = {
		{ "fuse", "/dev/fuse" },
		{ "namespaces", "user namespaces" },
		{ "mount", "mounting a session" },
		{ "write", "an isolated write" },
		{ "hidden", "a hidden path" },
		{ "seccomp", "the system call filter" },
		{ "egress", "network isolation and relay" },
		{ "landlock", "abstract sockets under --net host" },
		{ "cgroups", "--memory, --pids and --cpus" },
		{ "inotify", "watching the host" },
		{ "store", "the store" },
		{ "daemons", "running sessions" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		if (strcmp(titles[i][0], finding->name) == 0)
			return titles[i][1];
	return finding->name;
}

static const char *fix_for(const struct doctor_finding *finding)
{
	return finding->hint[0] ? finding->hint : cli_error_hint(&finding->fault);
}

static void print_finding(const struct doctor_finding *finding)
{
	const char *hint = fix_for(finding);

	printf("%s%-10s%s %s\n", cli_colour(stdout, outcomes[finding->outcome].colour),
	       outcomes[finding->outcome].word, cli_colour(stdout, COLOUR_RESET),
	       title_of(finding));
	if (finding->fault.code)
		cli_print(stdout, "%-10s cause: %s\n", "", finding->fault.message);
	if (hint)
		cli_print(stdout, "%-10s fix: %s\n", "", hint);
}

static json_t *describe(const struct doctor_result *result)
{
	json_t *object = cli_json_new(), *list = json_array();

	for (size_t i = 0; i < DOCTOR_CHECKS; i++) {
		const struct doctor_finding *finding = &result->findings[i];
		const struct error *fault = &finding->fault;

		json_array_append_new(list,
				      json_pack("{ss ss so so}", "name", finding->name, "status",
						outcomes[finding->outcome].word, "message",
						cli_json_text(fault->code ? fault->message : NULL),
						"hint", cli_json_text(fix_for(finding))));
	}
	json_object_set_new(object, "ok", json_boolean(result->sound));
	json_object_set_new(object, "checks", list);
	return object;
}

static int doctor_run(const struct cli_args *args, struct error *err)
{
	scoped_free char *workspace = NULL;
	struct doctor_result result;

	if (cli_workspace(args, &workspace, err) < 0 ||
	    api_doctor(&(struct doctor_request){ workspace }, &result, err) < 0)
		return error_result(err);

	if (args->json)
		cli_json_print(describe(&result));
	for (size_t i = 0; !args->json && i < DOCTOR_CHECKS; i++)
		print_finding(&result.findings[i]);
	if (result.left_over[0])
		cli_warn("'%s' could not be removed", result.left_over);
	return result.sound ? STATUS_DONE : STATUS_FAILED;
}

const struct cli_command cmd_doctor = {
	.name = "doctor",
	.summary = "Check that this machine can run sessions",
	.description =
		"Tries each layer for real, in order, and gives the cause and the fix for the\n"
		"first that fails. What is optional gets a warning. It changes nothing.\n",
	.examples = "scratchfs doctor\n"
		    "scratchfs doctor --json\n",
	.traits = CLI_NO_SESSION,
	.run = doctor_run,
};
