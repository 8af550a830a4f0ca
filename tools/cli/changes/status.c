#include "session/api/changes/status.h"

#include "policy/load/value.h"
#include "session/api/history/history.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/changes/commands.h"
#include "tools/cli/changes/contents.h"
#include "tools/cli/changes/details.h"
#include "tools/cli/changes/listing.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/changes/stream.h"
#include "tools/cli/git/report.h"
#include "tools/cli/json.h"
#include "tools/cli/policy/advice.h"
#include "tools/cli/select.h"

/* A browser has to parse a report in one piece. */
#define CONTENT_BYTES_MAX ((uint64_t)64 << 20)

struct status_options {
	bool expand, exit_code, details, contents, ignored;
	const char *poll, *expect;
};

static int add_contents(json_t *object, const struct status_result *result,
			const struct change *change, uint64_t *room_bytes, struct error *err)
{
	const json_t *bytes = json_object_get(object, "bytes");
	json_t *contents;

	if (!bytes || (uint64_t)json_integer_value(bytes) > *room_bytes ||
	    !status_may_share(result, change))
		return 0;
	if (contents_describe(result->review.list, change, &contents, err) < 0)
		return error_result(err);
	json_object_set_new(object, "contents", contents);
	*room_bytes -= (uint64_t)json_integer_value(bytes);
	return 0;
}

static int stream_changes(const struct status_options *options, const struct status_result *result,
			  struct stream *stream, struct error *err)
{
	const struct change_list *list = result->review.list;
	uint64_t room_bytes = CONTENT_BYTES_MAX;

	stream_list(stream, "changes");
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];

		if (!change_is_chosen(change))
			continue;

		json_auto_t *object = render_json_change(change);
		if (options->details)
			details_add(object, list, change);
		if (result->seen)
			json_object_set_new(object, "since_shown", json_boolean(!result->seen[i]));
		if (options->contents && add_contents(object, result, change, &room_bytes, err) < 0)
			return error_result(err);
		stream_item(stream, take_ptr(object));
	}
	return 0;
}

static int print_json(const struct status_options *options, const struct status_result *result,
		      struct error *err)
{
	const struct review *review = &result->review;
	json_t *head = render_json_report(review);

	json_object_set_new(head, "git", git_report_json(&result->git));
	json_object_set_new(head, "written_to_host", cli_host_writes_json(review->layer->session));
	if (options->details) {
		const int64_t committed_ns = api_last_commit_ns(review->layer->session);

		json_object_set_new(
			head, "mode",
			json_string(mode_name(policy_terms(review->layer->policy)->mode)));
		cli_json_set_path(head, "home", review->list->home);
		json_object_set_new(head, "risks", details_of_risks());
		json_object_set_new(head, "committed",
				    committed_ns ? cli_json_time(committed_ns) : json_null());
	}

	struct stream stream = stream_begin(head);
	return stream_end(&stream, stream_changes(options, result, &stream, err), err);
}

static int poll_session(const struct cli_args *args, struct error *err)
{
	const struct status_options *options = args->options;
	scoped_session *session = NULL;
	struct poll_request request = { options->poll };
	struct poll_result result;

	if ((options->expect &&
	     review_parse_revision(options->expect, &request.expected, err) < 0) ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    api_poll(session, &request, &result, err) < 0)
		return error_result(err);

	json_t *report = cli_json_about(session->name);
	json_object_set_new(report, "mark", json_string(result.mark));
	json_object_set_new(report, "running", json_boolean(result.running));
	json_object_set_new(report, "differs", json_boolean(result.differs));
	if (result.compared)
		json_object_set_new(report, "count", json_integer((json_int_t)result.count));
	cli_json_print(report);
	return STATUS_DONE;
}

static int check_options(const struct cli_args *args, struct error *err)
{
	const struct status_options *options = args->options;

	if ((options->details || options->poll) && !args->json)
		return cli_usage_error(err, "--details and --poll need --json");
	if ((options->contents && !options->details) || (options->ignored && !options->contents))
		return cli_usage_error(err, "--ignored needs --contents, which needs --details");
	if (options->expect && !options->poll)
		return cli_usage_error(err, "--expect needs --poll");
	if (options->poll && (args->operand_count > 0 || args->inside_directory))
		return cli_usage_error(err,
				       "--poll takes no path, and works only outside a session");
	return 0;
}

static int status_run(const struct cli_args *args, struct error *err)
{
	const struct status_options *options = args->options;
	scoped_cli_selection selection = { 0 };
	scoped_session *session = NULL;
	scoped_status_result result = { 0 };
	const struct review *review = &result.review;

	if (check_options(args, err) < 0)
		return error_result(err);
	if (options->poll)
		return poll_session(args, err);
	if (cli_selection_read(args, NULL, &selection, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    cli_selection_locate(args, session, &selection, err) < 0 ||
	    api_status(session,
		       &(struct status_request){ selection.options, options->details,
						 options->ignored },
		       &result, err) < 0)
		return error_result(err);
	cli_selection_remark(args, &selection, review, 0);
	cli_mention_direct_mode(args, session);

	const enum listing_form form = options->expand ? LISTING_EXPANDED : LISTING_FOLDED;
	const int r = args->json ? print_json(options, &result, err)
				 : listing_print(review, &result.git, form, err);
	if (r != 0)
		return r;
	return options->exit_code && changes_count_chosen(review->list) > 0 ? STATUS_CHANGES
									    : STATUS_DONE;
}

#define STATUS_OPTION(member) offsetof(struct status_options, member)

static const struct cli_flag status_flags[] = {
	{ "expand", 0, CLI_BOOL, STATUS_OPTION(expand), NULL, "List every change, folding none" },
	{ "exit-code", 0, CLI_BOOL, STATUS_OPTION(exit_code), NULL,
	  "Exit with 4 if any change is listed" },
	{ "details", 0, CLI_BOOL, STATUS_OPTION(details), NULL,
	  "With --json, add folds and line counts", CLI_PAGE_MAY },
	{ "contents", 0, CLI_BOOL, STATUS_OPTION(contents), NULL,
	  "With --details, add the source files" },
	{ "ignored", 0, CLI_BOOL, STATUS_OPTION(ignored), NULL,
	  "With --contents, add ignored files too" },
	{ "poll", 0, CLI_STRING, STATUS_OPTION(poll), "MARK",
	  "With --json, only say if it has moved on", CLI_PAGE_MAY },
	{ "expect", 0, CLI_STRING, STATUS_OPTION(expect), "REVISION",
	  "With --poll, compare with that revision", CLI_PAGE_MAY },
	{ 0 },
};

const struct cli_command cmd_status = {
	.name = "status",
	.operands = "[PATH...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "List what a session has changed",
	.description =
		"Source files are listed one by one. What git ignores, .git and whatever lies\n"
		"outside the workspace are folded to a line each. Changes that would run code on\n"
		"the host, conflicts, and what a commit would hold back are flagged.\n",
	.examples = "scratchfs status\n"
		    "scratchfs status --expand node_modules\n"
		    "scratchfs status --exit-code .\n",
	.flags = status_flags,
	.options_size = sizeof(struct status_options),
	.traits = CLI_ASKS_DAEMON | CLI_PAGE_READS,
	.run = status_run,
};
