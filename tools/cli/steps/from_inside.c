/* What the daemon runs on the host for a command inside: see session/steps/inside.h. */
#include <string.h>

#include "base/array.h"
#include "session/client/snapshots.h"
#include "session/steps/inside.h"
#include "tools/cli/changes/commands.h"
#include "tools/cli/dispatch.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/parse.h"
#include "tools/cli/select.h"
#include "tools/cli/steps/commands.h"

#define ADMITTED_FLAGS_MAX 12

/* A flag that is not listed here is unknown inside. */
static const struct admitted {
	const struct cli_command *command;
	const char *flags[ADMITTED_FLAGS_MAX];
} admitted[] = {
	{ &cmd_status, { "expand", "exit-code" } },
	{ &cmd_diff,
	  { "stat", "name-status", "binary", "ignored", "outside", "step", "from", "to" } },
	{ &cmd_steps },
	{ &cmd_blame },
	{ &cmd_snapshot },
};

static const struct admitted *find_admitted(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(admitted); i++)
		if (strcmp(admitted[i].command->name, name) == 0)
			return &admitted[i];
	return NULL;
}

static void copy_admitted_flags(const struct admitted *row, struct cli_flag *flags)
{
	for (const char *const *name = row->flags; *name; name++)
		for (const struct cli_flag *flag = row->command->flags; flag->name; flag++)
			if (strcmp(flag->name, *name) == 0)
				*flags++ = *flag;
}

static int check_snapshot(struct session *session, const char *name, struct error *err)
{
	scoped_snapshot_list list = { 0 };
	scoped_layer *layer = NULL;
	size_t named = 0;

	/* It would come before the step when the user restores that. */
	if (name && snapshot_name_is_numbered(name, "step-"))
		return error_set(err, EINVAL, "'%s' is the name of a step", name);
	if (layer_open(session, SESSION_READ, &layer, err) < 0 ||
	    snapshots_of(layer, &list, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < list.count; i++)
		named += strcmp(snapshot_kind(&list.items[i]), "manual") == 0;
	if (named < INSIDE_SNAPSHOTS_MAX)
		return 0;
	error_because(err, "too_many_own_snapshots");
	return error_set(err, EDQUOT, "session '%s' has %zu snapshots already", session->name,
			 named);
}

static int run_admitted(const char *session_id, struct invocation *call, char **words, int count,
			struct error *err)
{
	struct cli_args *args = &call->args;
	const char *directory = words[0];
	scoped_session *session = NULL;

	if (cli_parse(call, count, words, err) < 0 || session_open(session_id, &session, err) < 0)
		return error_result(err);
	if (args->workspace || (args->session && !args->session_inherited &&
				!cli_session_matches(session, args->session)))
		return error_set(err, EPERM, "only this session can be reached from inside it");
	if (call->command->run == cmd_snapshot.run &&
	    check_snapshot(session, args->operands[0], err) < 0)
		return error_result(err);

	args->session = session_id;
	args->inside_directory = directory;
	cli_set_quiet(args->quiet);
	return call->command->run(args, err);
}

static int from_inside_run(const struct cli_args *args, struct error *err)
{
	char **words = args->operands; /* the directory stands for argv[0] */
	const int count = (int)args->operand_count, at = cli_find_command_word(count, words);
	const struct admitted *row = find_admitted(words[at]);
	struct cli_flag flags[ADMITTED_FLAGS_MAX] = { 0 };

	if (!row || !args->session || words[0][0] != '/')
		return error_set(err, EPERM, "this cannot be done from inside a session");

	struct cli_command command = *row->command;
	copy_admitted_flags(row, flags);
	command.flags = flags;
	command.shared_flags = NULL;
	memmove(words + at, words + at + 1, (size_t)(count - at) * sizeof(*words));

	scoped(invocation_free) struct invocation call = { .command = &command };
	int status = run_admitted(args->session, &call, words, count - 1, err);

	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout))) {
		error_because(err, "output_too_long_inside");
		status = error_set(err, EFBIG, "the output is over the %zu MiB that a session gets",
				   INSIDE_OUTPUT_BYTES_MAX >> 20);
		call.args.json = false;
		clearerr(stdout);
	}
	return status < 0 ? cli_report(err, call.args.json, STATUS_FAILED) : status;
}

const struct cli_command cmd_from_inside = {
	.name = INSIDE_COMMAND,
	.operands = "DIRECTORY ARGUMENT...",
	.operands_min = 2,
	.operands_max = CLI_UNLIMITED,
	.summary = "Answer a command inside a session",
	.examples = "scratchfs " INSIDE_COMMAND " -s fix -- / status\n",
	.traits = CLI_INTERNAL,
	.run = from_inside_run,
};
