#include "journal/history/undo.h"

#include <inttypes.h>
#include <string.h>

#include "base/number.h"
#include "journal/changes/changes.h"
#include "session/api/changes/hold.h"
#include "session/api/changes/review.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/commit/bar.h"
#include "tools/cli/commit/outcome.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

struct undo_options {
	const char *expect;
	bool allow_missing;
};

static int open_latest_committer(const struct cli_args *args, struct session **ret,
				 struct error *err)
{
	scoped_free char *workspace = NULL;
	scoped_session_list list = { 0 };
	size_t latest = 0;
	int64_t latest_ns = 0;

	if (cli_recover(err) < 0 || cli_workspace(args, &workspace, err) < 0 ||
	    session_list(SESSIONS_LIVE, workspace, &list, err) < 0)
		return error_result(err);

	for (size_t i = 0; i < list.count; i++) {
		const int64_t time_ns = undo_last_commit_ns(list.items[i]->dir_fd);

		if (time_ns > latest_ns) {
			latest = i;
			latest_ns = time_ns;
		}
	}
	if (latest_ns == 0) {
		err->hint = "only a session's last commit is kept, and a discarded session's needs "
			    "'scratchfs undiscard' first";
		return error_set(err, ENOENT, "there is no commit to undo in '%s'", workspace);
	}
	*ret = take_ptr(list.items[latest]);
	return 0;
}

static int refuse(const struct cli_args *args, const struct session *session,
		  const struct buffer *edited, struct error *err)
{
	json_t *conflicts = json_array();

	for (size_t at = 0; at < edited->size; at += strlen(edited->data + at) + 1) {
		json_t *object = json_object();

		cli_json_set_path(object, "path", edited->data + at);
		json_array_append_new(conflicts, object);
		if (!args->json)
			cli_print(stderr, "edited: %s\n", edited->data + at);
	}
	if (!args->json) {
		json_decref(conflicts);
		return cli_fail(err, STATUS_CONFLICT, "conflict");
	}

	json_t *report = session_json(session);
	json_object_set_new(report, "conflicts", conflicts);
	cli_json_set_error(report, "conflict", err);
	cli_json_print(report);
	return STATUS_CONFLICT;
}

static int succeed(const struct cli_args *args, const struct layer *layer,
		   const struct undo_report *undone)
{
	const struct session *session = layer->session;
	const bool kept =
		store_get_snapshot(layer->store, undone->snapshot.text, &(uint64_t){ 0 }) == 0;
	const uint64_t count = undone->change_count;

	struct error warning = { 0 };

	audit_changes(session, AUDIT_UNDO, count, &warning);
	print_warning(&warning);
	if (args->json) {
		json_t *report = session_json(session);

		json_object_set_new(report, "undone", json_integer((json_int_t)count));
		if (kept)
			json_object_set_new(report, "snapshot", json_string(undone->snapshot.text));
		cli_json_print(report);
	} else if (kept) {
		cli_say("%s: took %" PRIu64 " change%s off the host; those that no longer fit the "
			"session are in snapshot '%s'",
			session->name, count, plural(count), undone->snapshot.text);
	} else {
		cli_say("%s: took %" PRIu64 " change%s off the host and back into the session",
			session->name, count, plural(count));
	}
	return STATUS_DONE;
}

static int check_expectation(const struct session *session, uint64_t expected, struct error *err)
{
	uint64_t committed;

	if (undo_last_commit_revision(session->dir_fd, &committed, err) < 0)
		return error_result(err);
	if (committed < expected)
		return 0;
	error_format(err, ESTALE, "'%s' has been committed since revision %" PRIu64 " was shown",
		     session->name, expected);
	return cli_fail(err, STATUS_FAILED, "unreviewed");
}

static int run_undo(const struct cli_args *args, struct error *err)
{
	const struct undo_options *options = args->options;
	scoped_session *session = NULL;
	scoped_hold hold = NO_HOLD;
	scoped_layer *layer = NULL;
	struct undo_report report = { 0 };
	uint64_t expected = 0;

	if (options->expect && review_parse_revision(options->expect, &expected, err) < 0)
		return error_result(err);

	int r = args->session ? cli_open_session(args, SESSION_WRITE, &session, err)
			      : open_latest_committer(args, &session, err);
	if (r < 0)
		return r;
	if (hold_take(&hold, session, err) < 0 ||
	    layer_open(session, SESSION_WRITE, &layer, err) < 0 ||
	    (expected && check_expectation(layer->session, expected, err) < 0))
		return error_result(err);

	const struct commit_session target = layer_commit_session(layer);
	const struct change_source source = { layer->store, layer->revision,
					      layer->session->workspace };
	const struct progress progress = bar_start(args->quiet);
	r = undo_run(&target, &source,
		     options->allow_missing ? UNDO_ALLOW_MISSING : UNDO_REFUSE_MISSING, &progress,
		     &report, err);
	bar_finish();
	print_warning(&report.warning);

	if (r == 0)
		r = succeed(args, layer, &report);
	else if (r == -ESTALE)
		r = refuse(args, session, &report.edited, err);
	buffer_free(&report.edited);
	return r;
}

const struct cli_command cmd_undo = {
	.name = "undo",
	.summary = "Take the last commit back off the host",
	.description =
		"The host gets back the files that the commit replaced or removed, and the\n"
		"changes return to the session. If any of those paths has been edited since,\n"
		"nothing is changed and the status is 3.\n",
	.examples = "scratchfs undo\n"
		    "scratchfs undo -s upgrade\n",
	.flags =
		(const struct cli_flag[]){
			{ "expect", 0, CLI_STRING, offsetof(struct undo_options, expect),
			  "REVISION", "Refuse if the commit was made since that revision" },
			{ "allow-missing", 0, CLI_BOOL,
			  offsetof(struct undo_options, allow_missing), NULL,
			  "Go on if committed files have been removed since" },
			{ 0 },
		},
	.options_size = sizeof(struct undo_options),
	.run = run_undo,
};
