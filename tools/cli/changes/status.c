#include "session/api/changes/status.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/changes/commands.h"
#include "tools/cli/changes/listing.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/changes/stream.h"
#include "tools/cli/json.h"
#include "tools/cli/select.h"

struct status_options {
	bool expand, exit_code;
};

static void print_json(const struct review *review, const struct git_report *git)
{
	struct stream stream = stream_begin(render_json_report(review));

	stream_list(&stream, "changes");
	for (size_t i = 0; i < review->list->count; i++)
		if (change_is_chosen(review->list->records[i]))
			stream_item(&stream, render_json_change(review->list->records[i]));
	stream_fields(&stream, json_pack("{so}", "git", render_json_git(git)));
	(void)stream_end(&stream, 0, NULL);
}

static int status_run(const struct cli_args *args, struct error *err)
{
	const struct status_options *options = args->options;
	scoped_cli_selection selection = { 0 };
	scoped_session *session = NULL;
	scoped_status_result result = { 0 };
	const struct review *review = &result.review;

	if (cli_selection_read(args, NULL, &selection, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    cli_selection_locate(args, session, &selection, err) < 0 ||
	    api_status(session, &(struct status_request){ selection.options }, &result, err) < 0)
		return error_result(err);
	cli_selection_remark(args, &selection, review, 0);
	cli_mention_direct_mode(args, session);

	if (args->json)
		print_json(review, &result.git);
	else if (listing_print(review, &result.git,
			       options->expand ? LISTING_EXPANDED : LISTING_FOLDED, err) < 0)
		return error_result(err);
	return options->exit_code && changes_count_chosen(review->list) > 0 ? STATUS_CHANGES
									    : STATUS_DONE;
}

const struct cli_command cmd_status = {
	.name = "status",
	.operands = "[PATH...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "List what a session has changed",
	.description =
		"Source files are listed one by one. What git ignores, .git and whatever lies\n"
		"outside the workspace are folded to a line each. Changes that would run code on\n"
		"the host, and conflicts with the host's own edits, are flagged.\n",
	.examples = "scratchfs status\n"
		    "scratchfs status --expand node_modules\n"
		    "scratchfs status --exit-code .\n",
	.flags =
		(const struct cli_flag[]){
			{ "expand", 0, CLI_BOOL, offsetof(struct status_options, expand), NULL,
			  "List every change, folding none" },
			{ "exit-code", 0, CLI_BOOL, offsetof(struct status_options, exit_code),
			  NULL, "Exit with 4 if any change is listed" },
			{ 0 },
		},
	.options_size = sizeof(struct status_options),
	.traits = CLI_ASKS_DAEMON,
	.run = status_run,
};
