#include "tools/cli/store/fsck.h"

#include <inttypes.h>

#include "base/number.h"
#include "session/api/store/fsck.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

#define PROBLEMS_SHOWN 50

static void print_json(const struct session *session, const struct fsck_result *result)
{
	const struct fsck_report *report = &result->report;
	json_t *object = cli_json_new(), *problems = json_array();

	for (size_t i = 0; i < report->kept; i++) {
		const struct fsck_problem *problem = &report->problems[i];
		json_t *item =
			json_pack("{ssss}", "problem", problem->what, "repair", problem->remedy);

		if (problem->path)
			cli_json_set_path(item, "path", problem->path);
		json_array_append_new(problems, item);
	}
	json_object_update_new(
		object,
		json_pack("{ss?sbsbsIsIsIso}", "session", session ? session->name : NULL, "clean",
			  report->count == 0, "repaired", result->is_repaired, "nodes",
			  (json_int_t)report->nodes, "entries", (json_int_t)report->entries,
			  "problem_count", (json_int_t)report->count, "problems", problems));
	if (result->backup)
		cli_json_set_path(object, "backup", result->backup);
	if (result->kept)
		cli_json_set_path(object, "kept", result->kept);
	cli_json_print(object);
}

static void print_text(const struct session *session, const struct fsck_result *result)
{
	const struct fsck_report *report = &result->report;

	for (size_t i = 0; i < report->kept && i < PROBLEMS_SHOWN; i++) {
		const struct fsck_problem *problem = &report->problems[i];

		cli_print(stdout, "%s%s%s (repair: %s)\n", problem->path ? problem->path : "",
			  problem->path ? ": " : "", problem->what, problem->remedy);
	}
	if (report->count > PROBLEMS_SHOWN)
		cli_print(stdout, "and %zu more\n", report->count - PROBLEMS_SHOWN);

	if (!session && report->count > 0 && !result->is_repaired)
		cli_print(stdout, "%zu problem%s; 'scratchfs fsck --repair' saves the rest\n",
			  report->count, plural(report->count));
	else if (!session)
		cli_print(stdout, "history: %zu problem%s%s\n", report->count,
			  plural(report->count), result->is_repaired ? " repaired" : "");
	else if (report->count == 0)
		cli_print(stdout, "%s: clean, %" PRIu64 " nodes and %" PRIu64 " entries\n",
			  session->name, report->nodes, report->entries);
	else if (result->is_repaired)
		cli_print(stdout, "%s: %zu problem%s repaired; review it before committing%s%s\n",
			  session->name, report->count, plural(report->count),
			  result->backup ? ". The store as it was is in " : "",
			  result->backup ?: "");
	else
		cli_print(stdout,
			  "%s: %zu problem%s; 'scratchfs fsck -s %s --repair' saves the rest\n",
			  session->name, report->count, plural(report->count), session->name);
}

/* *ret_session stays NULL if there is none that can be opened. */
static int check(const struct cli_args *args, struct session **ret_session,
		 struct fsck_result *result, struct error *err)
{
	const struct fsck_request *request = args->options;
	scoped_free char *workspace = NULL;

	if (cli_require_outside(err) < 0 || cli_workspace(args, &workspace, err) < 0 ||
	    api_fsck_records(workspace, args->session, request, result, err) < 0)
		return error_result(err);

	/* Finishing an interrupted commit may need this repair first. */
	int r = cli_find_session(args, request->repair ? SESSION_WRITE : SESSION_READ, ret_session,
				 err);
	if (r == 0)
		return api_fsck(*ret_session, request, result, err);
	if (result->report.count > 0)
		return 0;
	if (r != -ENOENT || args->session)
		return r;
	*err = (struct error){ 0 };
	return api_fsck_history(workspace, request, result, err);
}

static int fsck_run(const struct cli_args *args, struct error *err)
{
	scoped_fsck_result result = { 0 };
	scoped_session *session = NULL;

	int r = check(args, &session, &result, err);
	if (session && result.kept) {
		cli_warn("gave up an interrupted commit or undo of session '%s', whose journal is "
			 "damaged; "
			 "the host may have part of it",
			 session->name);
		cli_warn("the files that it replaced are kept in %s", result.kept);
	}
	if (r < 0)
		return r;

	if (args->json)
		print_json(session, &result);
	else if (result.report.count > 0 || !args->quiet)
		print_text(session, &result);
	return result.report.count == 0 || result.is_repaired ? STATUS_DONE : STATUS_FAILED;
}

const struct cli_command cmd_fsck = {
	.name = "fsck",
	.summary = "Check a session's store, or repair it",
	.description =
		"Checks all that the session has stored against its checksums, and that the rows\n"
		"make a tree. Exits with 1 if it finds damage that it has not repaired.\n"
		"\n"
		"A repair keeps all that is intact, and a copy of the store as it was. A change\n"
		"that is lost gives way to the host's version. Files that lost only their names\n"
		"turn up in the session, in /" FSCK_RECOVERED_DIR ".\n",
	.examples = "scratchfs fsck -s upgrade\n"
		    "scratchfs fsck -s upgrade --repair\n",
	.flags =
		(const struct cli_flag[]){
			{ "repair", 0, CLI_BOOL, offsetof(struct fsck_request, repair), NULL,
			  "Rebuild a damaged store from what can be saved" },
			{ 0 },
		},
	.options_size = sizeof(struct fsck_request),
	.run = fsck_run,
};
