#include "session/api/history/discard.h"

#include <inttypes.h>

#include "base/number.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/changes/listing.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/commit/outcome.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

#define PLACES_SHOWN_MAX 20

struct discard_flags {
	bool purge, dry_run;
	const char *expect, *select;
};

static bool means_whole_session(const struct cli_args *args)
{
	const struct discard_flags *flags = args->options;

	return args->operand_count == 0 && !flags->select;
}

static json_t *chosen_json(const struct change_list *list)
{
	json_t *changes = json_array();

	for (size_t i = 0; i < list->count; i++)
		if (change_is_chosen(list->records[i]))
			json_array_append_new(changes, render_json_change(list->records[i]));
	return changes;
}

static json_t *result_json(const struct cli_args *args, const struct session *session,
			   const struct discard_result *result)
{
	const struct discard_flags *flags = args->options;
	json_t *report = session_json(session), *outside = json_array();

	json_object_set_new(report, "action", json_string(flags->purge ? "purged" : "discarded"));
	json_object_set_new(report, "whole_session", json_boolean(means_whole_session(args)));
	if (!means_whole_session(args))
		json_object_set_new(report, "count", json_integer((json_int_t)result->count));
	for (size_t i = 0; i < result->outside_count; i++) {
		json_t *place = json_pack("{sI}", "count", (json_int_t)result->outside[i].count);

		cli_json_set_path(place, "path", result->outside[i].path);
		json_array_append_new(outside, place);
	}
	json_object_set_new(report, "outside", outside);
	json_object_set_new(report, "dry_run", json_boolean(flags->dry_run));
	if (flags->dry_run)
		json_object_set_new(report, "changes", chosen_json(result->review.list));
	if (result->entry)
		json_object_set_new(report, "entry", json_sprintf("%" PRIu64, result->entry));
	return report;
}

static void say_result(const struct cli_args *args, const struct session *session,
		       const struct discard_result *result)
{
	const struct discard_flags *flags = args->options;
	const char *verb = flags->purge ? "purged" : "discarded";
	const char *way_back =
		flags->purge ? "" : "; 'scratchfs undiscard' takes that back within a day";

	for (size_t i = 0; i < result->outside_count && i < PLACES_SHOWN_MAX; i++)
		cli_say("dropped outside the workspace: %s (%zu change%s)", result->outside[i].name,
			result->outside[i].count, plural(result->outside[i].count));
	if (result->outside_count > PLACES_SHOWN_MAX)
		cli_say("dropped outside the workspace: %zu more places",
			result->outside_count - PLACES_SHOWN_MAX);
	if (means_whole_session(args))
		cli_say("%s: %s the session%s", session->name, verb, way_back);
	else
		cli_say("%s: %s %" PRIu64 " change%s%s", session->name, verb, result->count,
			plural(result->count), way_back);
	if (result->commits_kept > 0)
		cli_note("its commits can still be undone; 'scratchfs gc -s %s --older-than 0' "
			 "frees "
			 "what they replaced",
			 session->id);
}

/* Adds to `reports` under --json. */
static int discard_one(const struct cli_args *args, struct session *session, uint64_t expect,
		       json_t *reports, struct error *err)
{
	const struct discard_flags *flags = args->options;
	struct discard_request request = { .expect = expect,
					   .purge = flags->purge,
					   .dry_run = flags->dry_run };
	scoped_cli_selection selection = { 0 };
	scoped_discard_result result = NO_DISCARD_RESULT;

	cli_mention_direct_mode(args, session);
	if (!means_whole_session(args)) {
		if (cli_selection_read(args, flags->select, &selection, err) < 0 ||
		    cli_selection_locate(args, session, &selection, err) < 0)
			return error_result(err);
		request.selection = &selection.options;
	}

	const int r = api_discard(session, &request, &result, err);
	if (request.selection)
		cli_selection_remark(args, &selection, &result.review, r);
	print_warning(&result.untidy);
	if (r < 0)
		return r;
	if (args->json)
		return json_array_append_new(reports, result_json(args, session, &result));
	if (flags->dry_run)
		return listing_print(&result.review, &(struct git_report){ 0 }, LISTING_FOLDED,
				     err);
	say_result(args, session, &result);
	return 0;
}

/* --purge also takes a session that has been discarded already, if -s names it. */
static int open_victim(const struct cli_args *args, struct session **ret, struct error *err)
{
	const struct discard_flags *flags = args->options;
	scoped_session_list discarded = { 0 };

	int r = cli_find_session(args, SESSION_WRITE, ret, err);
	if (r != -ENOENT || !flags->purge || !args->session || !means_whole_session(args))
		return r;

	(void)session_list(SESSIONS_DISCARDED, NULL, &discarded, &(struct error){ 0 });
	for (size_t i = 0; i < discarded.count; i++) {
		if (session_matches(discarded.items[i], args->session)) {
			*ret = take_ptr(discarded.items[i]);
			*err = (struct error){ 0 };
			return 0;
		}
	}
	return r;
}

static bool comes_earlier(const struct session_list *list, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (session_matches(list->items[i], list->items[index]->id))
			return true;
	return false;
}

/* All are found before any goes, so that a mistyped name costs nothing. */
static int discard_several(const struct cli_args *args, struct error *err)
{
	const struct cli_list *names = &args->sessions;
	scoped_session_list list = { calloc(names->count, sizeof(struct session *)) };
	json_auto_t *reports = json_array();
	struct cli_args one = *args;

	if (!list.items)
		return error_no_memory(err);
	for (; list.count < names->count; list.count++) {
		one.session = names->items[list.count];
		if (open_victim(&one, &list.items[list.count], err) < 0)
			return error_result(err);
	}
	for (size_t i = 0; i < list.count; i++)
		if (!comes_earlier(&list, i) &&
		    discard_one(args, list.items[i], 0, reports, err) < 0)
			return error_result(err);
	if (args->json) {
		json_t *report = cli_json_new();

		json_object_set(report, "sessions", reports);
		cli_json_print(report);
	}
	return STATUS_DONE;
}

/* `discard a b` is an easy slip for `discard -s a -s b`. */
static void mention_sessions(const struct cli_args *args)
{
	const struct discard_flags *flags = args->options;
	scoped_buffer names = { 0 };

	for (size_t i = 0; i < args->operand_count; i++) {
		scoped_session *session = NULL;

		if (session_open(args->operands[i], &session, &(struct error){ 0 }) < 0 ||
		    buffer_printf(&names, " -s %s", session->name) < 0)
			return;
	}
	if (names.data && !args->json)
		cli_note("operands are paths; for whole sessions, use 'scratchfs discard%s%s%s'",
			 flags->dry_run ? " -n" : "", flags->purge ? " --purge" : "", names.data);
}

static int discard_main(const struct cli_args *args, struct error *err)
{
	const struct discard_flags *flags = args->options;
	const bool makes_room = flags->purge && means_whole_session(args);
	json_auto_t *reports = json_array();
	scoped_session *session = NULL;
	uint64_t expect = 0;

	if (args->sessions.count > 1 && (!means_whole_session(args) || flags->expect))
		return cli_usage_error(err, "paths, --select and --expect need a single session");
	if ((flags->expect && review_parse_revision(flags->expect, &expect, err) < 0) ||
	    (makes_room ? cli_recover_if_room(err) : cli_recover(err)) < 0)
		return error_result(err);
	if (args->sessions.count > 1)
		return discard_several(args, err);

	int r = open_victim(args, &session, err);
	if (r == -ENOTUNIQ)
		mention_sessions(args);
	if (r < 0)
		return means_whole_session(args) ? cli_accept_gone(args, r) : r;
	if (discard_one(args, session, expect, reports, err) < 0)
		return error_result(err);
	if (args->json)
		cli_json_print(json_incref(json_array_get(reports, 0)));
	return STATUS_DONE;
}

const struct cli_command cmd_discard = {
	.name = "discard",
	.operands = "[PATH...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "Drop sessions, or one's changes to some paths",
	.description =
		"With no path, the session's commands are ended and its name is freed; -s may be\n"
		"given several times. The host is never touched. 'scratchfs undiscard' takes a\n"
		"discard back within a day.\n",
	.examples = "scratchfs discard\n"
		    "scratchfs discard package-lock.json 'docs/*.tmp'\n"
		    "scratchfs discard -s first-try -s second-try --purge\n",
	.flags =
		(const struct cli_flag[]){
			{ "dry-run", 'n', CLI_BOOL, offsetof(struct discard_flags, dry_run), NULL,
			  "Only list what would be dropped", CLI_PAGE_MAY },
			{ "select", 0, CLI_STRING, offsetof(struct discard_flags, select), "FILE",
			  "Take the changes and hunks that this JSON lists", CLI_PAGE_MAY },
			{ "expect", 0, CLI_STRING, offsetof(struct discard_flags, expect),
			  "REVISION", "Refuse if the changes differ from that revision's",
			  CLI_PAGE_MUST },
			{ "purge", 0, CLI_BOOL, offsetof(struct discard_flags, purge), NULL,
			  "Delete at once, with no way back" },
			{ 0 },
		},
	.options_size = sizeof(struct discard_flags),
	.traits = CLI_PAGE_ACTS | CLI_MANY_SESSIONS,
	.run = discard_main,
};
