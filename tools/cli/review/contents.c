#include "tools/cli/changes/contents.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/json.h"
#include "tools/cli/review/commands.h"
#include "tools/cli/select.h"

/* ---- review-contents ---- */

struct contents_options {
	const char *expect;
};

static int contents_run(const struct cli_args *args, struct error *err)
{
	const struct contents_options *options = args->options;
	scoped_cli_selection selection = { 0 };
	json_auto_t *report = cli_json_new();
	json_auto_t *files = json_array();
	scoped_session *session = NULL;
	scoped_review review = { 0 };
	uint64_t expected;

	if (review_parse_revision(options->expect ?: "", &expected, err) < 0 ||
	    cli_selection_read(args, "-", &selection, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    review_open(session, SESSION_READ, &review, err) < 0 ||
	    review_select(&review, &selection.options, err) < 0 ||
	    review_expect(&review, expected, err) < 0)
		return error_result(err);

	for (size_t i = 0; i < review.list->count; i++) {
		json_t *contents;

		if (!change_is_chosen(review.list->records[i]))
			continue;
		if (contents_describe(review.list, review.list->records[i], &contents, err) < 0)
			return error_result(err);
		json_array_append_new(files, contents);
	}
	json_object_set(report, "files", files);
	cli_json_print(take_ptr(report));
	return STATUS_DONE;
}

const struct cli_command cmd_review_contents = {
	.name = "review-contents",
	.summary = "Print the contents of the changes that stdin lists",
	.traits = CLI_INTERNAL,
	.flags =
		(const struct cli_flag[]){
			{ "expect", 0, CLI_STRING, offsetof(struct contents_options, expect),
			  "REVISION", "Refuse if they differ from that revision's" },
			{ 0 },
		},
	.options_size = sizeof(struct contents_options),
	.run = contents_run,
};
