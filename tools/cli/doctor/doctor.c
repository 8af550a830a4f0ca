#include <fcntl.h>

#include "base/array.h"
#include "base/tree.h"
#include "tools/cli/doctor/checks.h"
#include "tools/cli/doctor/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

struct check {
	const char *name, *title;
	int (*run)(struct examination *exam, struct error *err);
};

/* Each may rely on those before it. */
static const struct check checks[] = {
	{ "kernel", "kernel", check_kernel },
	{ "fuse", "/dev/fuse", check_fuse },
	{ "namespaces", "user namespaces", check_namespaces },
	{ "mount", "mounting a session", check_mount },
	{ "write", "an isolated write", check_write },
	{ "hidden", "a hidden path", check_hidden },
	{ "seccomp", "the system call filter", check_seccomp },
	{ "egress", "network isolation and relay", check_egress },
	{ "landlock", "abstract sockets under --net host", check_landlock },
	{ "cgroups", "--memory, --pids and --cpus", check_cgroups },
	{ "inotify", "watching the host", check_inotify },
	{ "store", "the store", check_store },
	{ "configuration", "configuration", check_configuration },
	{ "daemons", "running sessions", check_daemons },
};

enum outcome {
	OUTCOME_OK,
	OUTCOME_WARNING,
	OUTCOME_FAILED,
	OUTCOME_NOT_TRIED,
};

static const struct {
	const char *word;
	enum cli_colour colour;
} outcomes[] = {
	[OUTCOME_OK] = { "ok", COLOUR_GREEN },
	[OUTCOME_WARNING] = { "warning", COLOUR_YELLOW },
	[OUTCOME_FAILED] = { "failed", COLOUR_RED },
	[OUTCOME_NOT_TRIED] = { "not tried", COLOUR_DIM },
};

static enum outcome try_check(const struct check *check, struct examination *exam,
			      struct error *err)
{
	int r = check->run(exam, err);

	if (r == 0 || r == CHECK_NOT_TRIED) {
		*err = (struct error){ 0 };
		return r == 0 ? OUTCOME_OK : OUTCOME_NOT_TRIED;
	}
	return r == CHECK_WARNING ? OUTCOME_WARNING : OUTCOME_FAILED;
}

static void print_outcome(const struct check *check, enum outcome outcome, const struct error *err)
{
	printf("%s%-10s%s %s\n", cli_colour(stdout, outcomes[outcome].colour),
	       outcomes[outcome].word, cli_colour(stdout, COLOUR_RESET), check->title);
	if (err->code)
		cli_print(stdout, "%-10s cause: %s\n", "", err->message);
	if (err->hint)
		cli_print(stdout, "%-10s fix: %s\n", "", err->hint);
}

static json_t *describe_outcome(const struct check *check, enum outcome outcome,
				const struct error *err)
{
	return json_pack("{ss ss so so}", "name", check->name, "status", outcomes[outcome].word,
			 "message", cli_json_text(err->code ? err->message : NULL), "hint",
			 cli_json_text(err->hint));
}

/* Says whether all is well. Adds to `list` if there is one, and prints otherwise. */
static bool examine(struct examination *exam, json_t *list)
{
	bool sound = true;

	for (const struct check *check = checks; check < checks + ARRAY_SIZE(checks); check++) {
		struct error err = { 0 };
		enum outcome outcome = sound ? try_check(check, exam, &err) : OUTCOME_NOT_TRIED;

		if (outcome == OUTCOME_FAILED)
			sound = false;
		if (list)
			json_array_append_new(list, describe_outcome(check, outcome, &err));
		else
			print_outcome(check, outcome, &err);
	}
	return sound;
}

static void examination_end(struct examination *exam)
{
	if (exam->trial_dir && tree_remove(AT_FDCWD, exam->trial_dir) < 0)
		cli_warn("'%s' could not be removed", exam->trial_dir);
	free(exam->trial_dir);
	free(exam->workspace);
}

static int doctor_run(const struct cli_args *args, struct error *err)
{
	scoped(examination_end) struct examination exam = { 0 };

	if (cli_require_outside(err) < 0 || cli_workspace(args, &exam.workspace, err) < 0)
		return error_result(err);

	json_t *list = args->json ? json_array() : NULL;
	bool sound = examine(&exam, list);

	if (list) {
		json_t *object = cli_json_new();

		json_object_set_new(object, "ok", json_boolean(sound));
		json_object_set_new(object, "checks", list);
		cli_json_print(object);
	}
	return sound ? STATUS_DONE : STATUS_FAILED;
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
