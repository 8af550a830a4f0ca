#include "journal/history/discard.h"

#include <inttypes.h>
#include <string.h>

#include "base/number.h"
#include "journal/changes/shown.h"
#include "session/api/changes/hold.h"
#include "session/api/changes/numbered.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/commit/outcome.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

#define WHOLE_SESSION UINT64_MAX /* as a count of changes */

struct discard_options {
	bool purge;
	const char *expect, *select;
};

static bool means_whole_session(const struct cli_args *args)
{
	const struct discard_options *options = args->options;

	return args->operand_count == 0 && !options->select;
}

static int succeed(const struct cli_args *args, const struct session *session, const char *verb,
		   uint64_t count, const char *remark)
{
	if (args->json) {
		json_t *report = session_json(session);

		json_object_set_new(report, "action", json_string(verb));
		json_object_set_new(report, "whole_session", json_boolean(count == WHOLE_SESSION));
		if (count != WHOLE_SESSION)
			json_object_set_new(report, "count", json_integer((json_int_t)count));
		cli_json_print(report);
	} else if (count == WHOLE_SESSION) {
		cli_say("%s: %s the session%s", session->name, verb, remark);
	} else {
		cli_say("%s: %s %" PRIu64 " change%s%s", session->name, verb, count, plural(count),
			remark);
	}
	return STATUS_DONE;
}

/* Replaces *latest with the shelf's session that -s allows and that has a later discard. */
static int find_latest(const struct cli_args *args, enum session_shelf shelf,
		       struct session **latest, int64_t *latest_ns, struct error *err)
{
	scoped_free char *workspace = NULL;
	scoped_session_list list = { 0 };

	if ((!args->session && cli_workspace(args, &workspace, err) < 0) ||
	    session_list(shelf, workspace, &list, err) < 0)
		return error_result(err);

	for (size_t i = 0; i < list.count; i++) {
		const struct session *session = list.items[i];
		const int64_t time_ns = shelf == SESSIONS_DISCARDED
						? session->discarded_ns
						: discard_latest_ns(session->dir_fd);

		if (time_ns <= *latest_ns || !cli_session_matches(session, args->session))
			continue;
		session_close(*latest);
		*latest = take_ptr(list.items[i]);
		*latest_ns = time_ns;
	}
	return 0;
}

/* ---- discard ---- */

/* A file that only loses hunks is still there, so what needs it stays too. */
static int set_hunks_apart(struct review *review, struct selection_options options,
			   struct remainders *remainders, struct error *err)
{
	if (!options.choice)
		return 0;
	options.only_whole = true;
	if (review_select(review, &options, err) < 0)
		return error_result(err);
	return numbered_discard(review->list, options.choice, remainders, err);
}

static int discard_paths(const struct cli_args *args, struct session *session, uint64_t expected,
			 uint64_t *ret_count, struct error *err)
{
	const struct discard_options *options = args->options;
	scoped_cli_selection selection = { .options.closure = SELECT_DEPENDENTS };
	struct error warning = { 0 };
	scoped_hold hold = NO_HOLD;
	scoped_review review = { 0 };
	scoped_remainders remainders = { 0 };

	if (cli_selection_read(args, options->select, &selection, err) < 0 ||
	    cli_selection_locate(args, session, &selection, err) < 0 ||
	    hold_take(&hold, session, err) < 0 ||
	    review_open(session, SESSION_WRITE, &review, err) < 0)
		return error_result(err);

	int r = review_select(&review, &selection.options, err);
	cli_selection_remark(args, &selection, &review, r);
	if (r < 0 || review_expect(&review, expected, err) < 0 ||
	    choice_check(selection.options.choice, review.list, err) < 0 ||
	    set_hunks_apart(&review, selection.options, &remainders, err) < 0)
		return error_result(err);

	const struct commit_session target = layer_commit_session(review.layer);
	const struct discard discard = {
		.changes = review.list,
		.remainders = &remainders,
		.way = options->purge ? DISCARD_PURGE : DISCARD_KEEP,
		.only_as_listed = expected != 0,
	};
	if (discard_forget(&target, clock_ns(CLOCK_REALTIME) - DISCARD_KEPT_NS, err) < 0 ||
	    discard_changes(&target, &discard, ret_count, err) < 0)
		return err->code == ETXTBSY ? cli_fail(err, STATUS_FAILED, "unreviewed")
					    : error_result(err);
	audit_changes(session, AUDIT_DISCARD, *ret_count, &warning);
	print_warning(&warning);
	shown_forget(session->dir_fd, review.list);
	return 0;
}

static int expect_whole(struct session *session, uint64_t expected, struct error *err)
{
	const struct selection_options everything = { .scope = SCOPE_EVERYTHING };
	scoped_review review = { 0 };

	if (review_open(session, SESSION_READ, &review, err) < 0 ||
	    review_select(&review, &everything, err) < 0)
		return error_result(err);
	return review_expect(&review, expected, err);
}

static void audit_whole(const struct session *session, enum audit_kind kind)
{
	const struct audit_event event = { kind, session->workspace, "the whole session" };
	struct error warning = { 0 };

	if (audit_note(session->dir_fd, &event, &warning) < 0)
		print_warning(&warning);
}

static int discard_session(struct session *session, struct error *err)
{
	int r = session_discard(session, err);

	if (r == 0)
		audit_whole(session, AUDIT_DISCARD);
	return r;
}

/* --purge also takes a session that has been discarded already, if -s names it. */
static int open_victim(const struct cli_args *args, struct session **ret, struct error *err)
{
	const struct discard_options *options = args->options;
	struct error ignored = { 0 };
	int64_t time_ns = 0;

	int r = cli_open_session(args, SESSION_WRITE, ret, err);
	if (r != -ENOENT || !options->purge || !args->session || !means_whole_session(args))
		return r;
	if (find_latest(args, SESSIONS_DISCARDED, ret, &time_ns, &ignored) < 0 || !*ret)
		return r;
	*err = (struct error){ 0 };
	return 0;
}

static int run_discard(const struct cli_args *args, struct error *err)
{
	const struct discard_options *options = args->options;
	scoped_session *session = NULL;
	uint64_t count = WHOLE_SESSION, expected = 0;

	if (options->expect && review_parse_revision(options->expect, &expected, err) < 0)
		return error_result(err);

	int r = open_victim(args, &session, err);
	if (r < 0)
		return means_whole_session(args) ? cli_accept_gone(args, r) : r;
	cli_mention_direct_mode(args, session);
	if (!means_whole_session(args))
		r = discard_paths(args, session, expected, &count, err);
	else if (expected && expect_whole(session, expected, err) < 0)
		r = error_result(err);
	else
		r = options->purge ? session_purge(session, err) : discard_session(session, err);
	if (r == -ESTALE && expected)
		error_because(err, "discard_unreviewed");
	if (r < 0)
		return r;
	if (options->purge)
		return succeed(args, session, "purged", count, "");
	return succeed(args, session, "discarded", count,
		       "; 'scratchfs undiscard' takes that back within a day");
}

const struct cli_command cmd_discard = {
	.name = "discard",
	.operands = "[PATH...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "Drop a session, or its changes to some paths",
	.description =
		"With no path, the session's commands are ended and its name is freed. The host\n"
		"is never touched. 'scratchfs undiscard' takes a discard back within a day.\n",
	.examples = "scratchfs discard\n"
		    "scratchfs discard package-lock.json 'docs/*.tmp'\n"
		    "scratchfs discard -s upgrade --purge\n",
	.flags =
		(const struct cli_flag[]){
			{ "select", 0, CLI_STRING, offsetof(struct discard_options, select), "FILE",
			  "Take the changes and hunks that this JSON lists" },
			{ "expect", 0, CLI_STRING, offsetof(struct discard_options, expect),
			  "REVISION", "Refuse if the changes differ from that revision's" },
			{ "purge", 0, CLI_BOOL, offsetof(struct discard_options, purge), NULL,
			  "Delete at once, with no way back" },
			{ 0 },
		},
	.options_size = sizeof(struct discard_options),
	.run = run_discard,
};

/* ---- undiscard ---- */

static int undiscard_paths(struct session *session, uint64_t *ret_count, struct error *err)
{
	scoped_hold hold = NO_HOLD;
	scoped_layer *layer = NULL;
	struct error warning = { 0 };

	if (hold_take_layer(&hold, session, &layer, err) < 0)
		return error_result(err);

	const struct commit_session target = layer_commit_session(layer);
	if (discard_take_back(&target, ret_count, err) < 0)
		return err->code == ETXTBSY ? cli_fail(err, STATUS_CONFLICT, "conflict")
					    : error_result(err);
	audit_changes(session, AUDIT_UNDISCARD, *ret_count, &warning);
	print_warning(&warning);
	return 0;
}

static int undiscard_session(struct session *session, struct error *err)
{
	if (session_undiscard(session, err) < 0)
		return error_result(err);
	audit_whole(session, AUDIT_UNDISCARD);
	return 0;
}

static int run_undiscard(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	uint64_t count = WHOLE_SESSION;
	int64_t time_ns = 0;

	if (cli_recover(err) < 0 || find_latest(args, SESSIONS_LIVE, &session, &time_ns, err) < 0 ||
	    find_latest(args, SESSIONS_DISCARDED, &session, &time_ns, err) < 0)
		return error_result(err);
	if (!session) {
		err->hint = "a discard can be taken back for a day, unless it had --purge";
		return error_set(err, ENOENT, "there is no discard to take back");
	}

	int r = session->discarded_ns ? undiscard_session(session, err)
				      : undiscard_paths(session, &count, err);
	return r < 0 ? r : succeed(args, session, "restored", count, "");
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
	.run = run_undiscard,
};
