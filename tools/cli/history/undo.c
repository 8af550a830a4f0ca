/* undo, undiscard and revert, which all take something back. */
#include "session/api/history/undo.h"

#include <inttypes.h>

#include "base/number.h"
#include "session/api/steps/steps.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/commit/bar.h"
#include "tools/cli/commit/outcome.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/history/entries.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

struct undo_flags {
	const char *expect;
	bool dry_run, allow_missing;
};

/* Whose result it is. */
struct about {
	const char *session, *workspace;
};

static json_t *report_json(struct about about, const struct undo_report *report)
{
	json_t *object = cli_json_about(about.session);

	cli_json_set_path(object, "workspace", about.workspace);
	if (report->snapshot.text[0])
		json_object_set_new(object, "snapshot", json_string(report->snapshot.text));
	if (report->kept_as)
		json_object_set_new(object, "entry", json_sprintf("%" PRIu64, report->kept_as));
	return object;
}

static json_t *outcome_json(struct about about, const struct undo_report *report, bool dry_run,
			    uint64_t count)
{
	json_t *object = report_json(about, report);

	json_object_set_new(object, "dry_run", json_boolean(dry_run));
	json_object_set_new(object, "undone", json_integer((json_int_t)count));
	json_object_set_new(object, "merged", entry_paths_json(&report->merged));
	if (dry_run)
		json_object_set_new(object, "paths", entry_paths_json(&report->paths));
	return object;
}

static int fail(const struct cli_args *args, struct about about, const struct undo_report *report,
		struct error *err)
{
	if (err->code != ETXTBSY && err->code != ESTALE)
		return error_result(err);
	if (!args->json) {
		for (size_t i = 0; i < report->conflicts.count; i++)
			cli_print(stderr, "edited: %s\n", report->conflicts.items[i]);
		return cli_fail(err, STATUS_CONFLICT, "conflict");
	}

	json_t *object = report_json(about, report);
	json_object_set_new(object, "conflicts", entry_paths_json(&report->conflicts));
	cli_json_set_error(object, "conflict", err);
	cli_json_print(object);
	return STATUS_CONFLICT;
}

static void list_paths(const struct cli_args *args, struct about about,
		       const struct undo_report *report, bool dry_run)
{
	for (size_t i = 0; dry_run && !args->quiet && i < report->paths.count; i++)
		cli_print(stdout, "%s\n", entry_shorten(about.workspace, report->paths.items[i]));
	for (size_t i = 0; i < report->merged.count; i++)
		cli_say("%s with later edits: %s", dry_run ? "would merge" : "merged",
			entry_shorten(about.workspace, report->merged.items[i]));
}

static int parse_number(const char *text, const char *what, uint64_t *ret, struct error *err)
{
	if (number_parse(text, UINT64_MAX, ret) && *ret > 0)
		return 0;
	return cli_usage_error(err, "'%s' is not %s", text, what);
}

/* ---- undo ---- */

static void say_commit_undone(const struct undo_result *result)
{
	const struct history_entry *entry = &result->entry;
	const struct undo_report *report = &result->report;
	char rest[160] = " and back into the session";

	if (entry->label) {
		cli_say("%s: took the delivery of %s back", entry->session_name, entry->label);
		return;
	}
	if (report->kept_as)
		(void)snprintf(rest, sizeof(rest), "; 'scratchfs undo %" PRIu64 "' puts %s back",
			       report->kept_as, entry->count == 1 ? "it" : "them");
	else if (report->snapshot.text[0])
		(void)snprintf(rest, sizeof(rest),
			       "; those that no longer fit the session are in snapshot '%s'",
			       report->snapshot.text);
	cli_say("%s: took %" PRIu64 " change%s off the host%s", entry->session_name, entry->count,
		plural(entry->count), rest);
}

static void say_undone(const struct undo_result *result, bool dry_run)
{
	const struct history_entry *entry = &result->entry;

	if (!dry_run && entry->action == HISTORY_COMMIT)
		say_commit_undone(result);
	else
		cli_say("%s: %s back the %s of %s", entry->session_name,
			dry_run ? "would take" : "took", history_action_name(entry->action),
			cli_local_time(entry->time_ns).text);
}

static struct progress start_bar(void *args)
{
	return bar_start(((const struct cli_args *)args)->quiet);
}

static int undo_main(const struct cli_args *args, struct error *err)
{
	const struct undo_flags *flags = args->options;
	struct undo_request request = { .among.session = args->operands[0]
								 ? cli_session_filter(args)
								 : args->session,
					.dry_run = flags->dry_run,
					.allow_missing = flags->allow_missing };
	scoped_free char *workspace = NULL;
	scoped_undo_result result = { 0 };

	if ((flags->expect && review_parse_revision(flags->expect, &request.expect, err) < 0) ||
	    (args->operands[0] && parse_number(args->operands[0], "an ID from 'scratchfs history'",
					       &request.id, err) < 0) ||
	    cli_recover(err) < 0 ||
	    entries_find_workspace(args, request.among.session, &workspace, err) < 0)
		return error_result(err);
	request.among.workspace = workspace;
	request.start_writing = start_bar;
	request.context = (void *)args;

	const int r = api_undo(&request, &result, err);
	bar_finish();
	print_warning(&result.report.warning);
	print_warning(&result.untidy);

	const struct about about = { result.entry.session_name, workspace };
	if (r < 0)
		return fail(args, about, &result.report, err);
	if (!args->json) {
		list_paths(args, about, &result.report, flags->dry_run);
		say_undone(&result, flags->dry_run);
		return STATUS_DONE;
	}

	json_t *object = outcome_json(about, &result.report, flags->dry_run, result.entry.count);
	json_object_set_new(object, "taken_back", entry_json(&result.entry));
	cli_json_print(object);
	return STATUS_DONE;
}

const struct cli_command cmd_undo = {
	.name = "undo",
	.operands = "[ID]",
	.operands_max = 1,
	.summary = "Take back the latest commit, or any entry of the history",
	.description =
		"The host gets back the files that the commit replaced or removed, and the\n"
		"changes return to the session. Run it again for the commit before. Text that has\n"
		"been edited since is merged. If other later work is in the way, nothing is\n"
		"changed and the status is 3.\n",
	.examples = "scratchfs undo\n"
		    "scratchfs undo -n 12\n",
	.flags =
		(const struct cli_flag[]){
			{ "dry-run", 'n', CLI_BOOL, offsetof(struct undo_flags, dry_run), NULL,
			  "Only list what would change", CLI_PAGE_MAY },
			{ "expect", 0, CLI_STRING, offsetof(struct undo_flags, expect), "REVISION",
			  "Refuse if the commit was made since that revision" },
			{ "allow-missing", 0, CLI_BOOL, offsetof(struct undo_flags, allow_missing),
			  NULL, "Go on if committed files have been removed since" },
			{ 0 },
		},
	.options_size = sizeof(struct undo_flags),
	.traits = CLI_PAGE_ACTS,
	.run = undo_main,
};

/* ---- undiscard ---- */

static void say_undiscarded(const struct undo_result *result)
{
	const struct history_entry *entry = &result->entry;

	if (entry->whole_session)
		cli_say("%s: restored the session", entry->session_name);
	else
		cli_say("%s: restored %" PRIu64 " change%s", entry->session_name, entry->count,
			plural(entry->count));
	if (result->report.snapshot.text[0])
		cli_note("files that were changed since stay as they are; snapshot '%s' has the "
			 "discarded versions",
			 result->report.snapshot.text);
}

static int undiscard_main(const struct cli_args *args, struct error *err)
{
	scoped_free char *workspace = NULL;
	scoped_undo_result result = { 0 };
	const struct history_entry *entry = &result.entry;

	if (cli_recover(err) < 0 || (!args->session && cli_workspace(args, &workspace, err) < 0))
		return error_result(err);

	const int r =
		api_undiscard(&(struct history_request){ workspace, args->session }, &result, err);
	const struct about about = { entry->session_name, entry->workspace };
	print_warning(&result.untidy);
	if (r < 0)
		return fail(args, about, &result.report, err);
	if (!args->json) {
		say_undiscarded(&result);
		return STATUS_DONE;
	}

	json_t *object = report_json(about, &result.report);
	json_object_set_new(object, "action", json_string("restored"));
	json_object_set_new(object, "whole_session", json_boolean(entry->whole_session));
	if (!entry->whole_session)
		json_object_set_new(object, "count", json_integer((json_int_t)entry->count));
	cli_json_print(object);
	return STATUS_DONE;
}

const struct cli_command cmd_undiscard = {
	.name = "undiscard",
	.summary = "Bring back what was last discarded",
	.description =
		"It takes the workspace's latest discard, of a session or of paths. Run it again\n"
		"for the one before. A path that the session has changed since keeps that change.\n"
		"If later work is in the way of a rename or a directory, the status is 3.\n",
	.examples = "scratchfs undiscard\n"
		    "scratchfs undiscard -s upgrade\n",
	.run = undiscard_main,
};

/* ---- revert ---- */

static void say_reverted(const char *session, const char *label, const struct undo_report *report,
			 bool dry_run)
{
	if (report->paths.count == 0)
		cli_say("%s: nothing of %s is left to take out", session, label);
	else if (dry_run)
		cli_say("%s: would take out %s", session, label);
	else
		cli_say("%s: took out %s; 'scratchfs undo %" PRIu64 "' puts it back", session,
			label, report->kept_as);
}

static int revert_main(const struct cli_args *args, struct error *err)
{
	const struct undo_flags *flags = args->options;
	char label[sizeof("step 18446744073709551615")];
	scoped_session *session = NULL;
	scoped_step_extent step = { 0 };
	scoped_undo_result result = { 0 };
	uint64_t number;

	if (parse_number(args->operands[0], "the number of a step", &number, err) < 0 ||
	    cli_open_session(args, SESSION_WRITE, &session, err) < 0 ||
	    step_find(session, number, &step, err) < 0)
		return error_result(err);
	(void)snprintf(label, sizeof(label), "step %" PRIu64, number);

	const struct revert_request request = {
		{ step.before, step.after, (const char *const *)step.paths.items,
		  step.paths.count },
		label,
		flags->dry_run,
	};
	const struct about about = { session->name, session->workspace };
	if (api_revert(session, &request, &result, err) < 0)
		return fail(args, about, &result.report, err);
	print_warning(&result.untidy);
	cli_mention_direct_mode(args, session);
	if (args->json) {
		cli_json_print(outcome_json(about, &result.report, flags->dry_run,
					    result.report.paths.count));
		return STATUS_DONE;
	}
	list_paths(args, about, &result.report, flags->dry_run);
	say_reverted(session->name, label, &result.report, flags->dry_run);
	return STATUS_DONE;
}

const struct cli_command cmd_revert = {
	.name = "revert",
	.operands = "NUMBER",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Take one step out of a session, and keep the later ones",
	.description =
		"It covers the whole machine, works while commands run, and never changes the\n"
		"host. Text that later steps edited is merged. If other later work is in the way,\n"
		"nothing is changed and the status is 3.\n",
	.examples = "scratchfs revert 3\n"
		    "scratchfs revert -n 3\n",
	.flags =
		(const struct cli_flag[]){
			{ "dry-run", 'n', CLI_BOOL, offsetof(struct undo_flags, dry_run), NULL,
			  "Only list what would change", CLI_PAGE_MAY },
			{ 0 },
		},
	.options_size = sizeof(struct undo_flags),
	.traits = CLI_PAGE_ACTS,
	.run = revert_main,
};
