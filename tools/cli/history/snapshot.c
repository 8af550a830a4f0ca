#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "session/api/history/snapshots.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/pager.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

struct snapshot_options {
	bool deletes;
};

static int take(const struct cli_args *args, struct session *session, struct error *err)
{
	struct snapshot_result taken;

	if (api_snapshot(session, &(struct snapshot_request){ args->operands[0] }, &taken, err) < 0)
		return error_result(err);
	cli_mention_direct_mode(args, session);
	if (!args->json) {
		(void)puts(taken.name.text);
		return STATUS_DONE;
	}

	json_t *result = result_new(session);
	json_object_set_new(result, "snapshot", cli_json_text(taken.name.text));
	json_object_set_new(result, "revision", json_sprintf("%" PRIu64, taken.revision));
	cli_json_print(result);
	return STATUS_DONE;
}

static int drop(const struct cli_args *args, struct session *session, struct error *err)
{
	const char *name = args->operands[0];

	if (api_snapshot(session, &(struct snapshot_request){ name, .is_deletion = true },
			 &(struct snapshot_result){ 0 }, err) < 0)
		return error_result(err);
	if (!args->json) {
		cli_say("%s: deleted snapshot '%s'", session->name, name);
		return STATUS_DONE;
	}

	json_t *result = result_new(session);
	json_object_set_new(result, "deleted", cli_json_text(name));
	cli_json_print(result);
	return STATUS_DONE;
}

static int snapshot_main(const struct cli_args *args, struct error *err)
{
	const struct snapshot_options *options = args->options;
	const char *name = args->operands[0];
	scoped_session *session = NULL;

	if (options->deletes && !name)
		return cli_usage_error(err, "--delete needs the snapshot's name");
	if (!options->deletes && name && snapshot_check_name(name, err) < 0)
		return cli_fail(err, STATUS_USAGE, "usage");
	if (cli_open_session(args, SESSION_WRITE, &session, err) < 0)
		return error_result(err);
	return options->deletes ? drop(args, session, err) : take(args, session, err);
}

const struct cli_command cmd_snapshot = {
	.name = "snapshot",
	.operands = "[NAME]",
	.operands_max = 1,
	.summary = "Save the session's present state under a name",
	.description =
		"Prints the name. It copies nothing, and works while commands are running.\n",
	.examples = "scratchfs snapshot tests-pass\n"
		    "scratchfs snapshot --delete tests-pass\n",
	.flags =
		(const struct cli_flag[]){
			{ "delete", 0, CLI_BOOL, offsetof(struct snapshot_options, deletes), NULL,
			  "Delete that snapshot instead" },
			{ 0 },
		},
	.options_size = sizeof(struct snapshot_options),
	.traits = CLI_ASKS_DAEMON,
	.run = snapshot_main,
};

/* ---- snapshots ---- */

static void print_json(const struct session *session, const struct snapshot_list *list)
{
	json_t *result = result_new(session), *snapshots = json_array();

	for (size_t i = 0; i < list->count; i++) {
		const struct snapshot *snapshot = &list->items[i];

		json_array_append_new(
			snapshots,
			json_pack("{so ss so so so}", "name", cli_json_text(snapshot->name), "kind",
				  snapshot_kind(snapshot), "revision",
				  json_sprintf("%" PRIu64, snapshot->revision), "time",
				  cli_json_time(snapshot->time_ns), "command",
				  cli_json_text(snapshot->label[0] ? snapshot->label : NULL)));
	}
	json_object_set_new(result, "snapshots", snapshots);
	cli_json_print(result);
}

static void print_row(const struct snapshot *snapshot, int name_width)
{
	cli_print(stdout, "%-*s  %s", name_width, snapshot->name,
		  cli_local_time(snapshot->time_ns).text);
	if (snapshot->label[0])
		cli_print(stdout, "  %s", snapshot->label);
	else if (strcmp(snapshot_kind(snapshot), "restore") == 0)
		(void)fputs("  a restore", stdout);
	(void)putchar('\n');
}

static void print_table(const struct snapshot_list *list)
{
	int name_width = (int)strlen("NAME");

	for (size_t i = 0; i < list->count; i++)
		name_width = MAX(name_width, (int)strlen(list->items[i].name));
	cli_pager_start();
	printf("%-*s  %-19s  %s\n", name_width, "NAME", "TAKEN", "BEFORE");
	for (size_t i = 0; i < list->count; i++)
		print_row(&list->items[i], name_width);
}

static int snapshots_main(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	scoped_snapshot_list list = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    api_snapshots(session, &list, err) < 0)
		return error_result(err);

	if (args->json)
		print_json(session, &list);
	else if (list.count > 0)
		print_table(&list);
	else
		cli_note("session '%s' has no snapshots", session->name);
	return STATUS_DONE;
}

const struct cli_command cmd_snapshots = {
	.name = "snapshots",
	.summary = "List a session's snapshots, the oldest first",
	.description = "Each run that changes something leaves one of the state before it.\n",
	.examples = "scratchfs snapshots\n",
	.run = snapshots_main,
};
