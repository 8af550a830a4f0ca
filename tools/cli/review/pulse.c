/* review-pulse: whether a session has moved on. The page asks every few seconds. */
#include <inttypes.h>

#include "session/api/changes/review.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/json.h"
#include "tools/cli/review/commands.h"
#include "tools/cli/select.h"

struct pulse_options {
	const char *expect, *known;
};

static int add_state(json_t *report, struct session *session, uint64_t *ret_revision,
		     struct error *err)
{
	scoped_layer *layer = NULL;

	if (layer_open(session, SESSION_READ, &layer, err) < 0)
		return error_result(err);
	json_object_set_new(report, "revision", json_sprintf("%" PRIu64, layer->revision));
	json_object_set_new(report, "running", json_boolean(session_is_running(session)));
	*ret_revision = layer->revision;
	return 0;
}

/*
 * A session that only reads moves its revision too. The count is for what a commit or a discard
 * has taken away, since those strike it from the record of what was shown.
 */
static int add_comparison(json_t *report, struct session *session, uint64_t expected,
			  struct error *err)
{
	const struct selection_options everything = { .scope = SCOPE_EVERYTHING };
	scoped_review review = { 0 };
	struct error difference = { 0 };

	if (review_open(session, SESSION_READ, &review, err) < 0 ||
	    review_select(&review, &everything, err) < 0)
		return error_result(err);
	json_object_set_new(report, "differs",
			    json_boolean(review_expect(&review, expected, &difference) < 0));
	json_object_set_new(report, "count",
			    json_integer((json_int_t)changes_count_chosen(review.list)));
	return 0;
}

static int pulse_run(const struct cli_args *args, struct error *err)
{
	const struct pulse_options *options = args->options;
	json_auto_t *report = cli_json_new();
	scoped_session *session = NULL;
	uint64_t expected = 0, known = 0, revision;

	if ((options->expect && review_parse_revision(options->expect, &expected, err) < 0) ||
	    (options->known && review_parse_revision(options->known, &known, err) < 0) ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    add_state(report, session, &revision, err) < 0)
		return error_result(err);
	if (expected && revision != known && add_comparison(report, session, expected, err) < 0)
		return error_result(err);
	cli_json_print(take_ptr(report));
	return STATUS_DONE;
}

const struct cli_command cmd_review_pulse = {
	.name = "review-pulse",
	.summary = "Say whether a session has moved on",
	.traits = CLI_INTERNAL,
	.flags =
		(const struct cli_flag[]){
			{ "expect", 0, CLI_STRING, offsetof(struct pulse_options, expect),
			  "REVISION", "Compare the changes with that revision's" },
			{ "known", 0, CLI_STRING, offsetof(struct pulse_options, known), "REVISION",
			  "Unless the session is still at this one" },
			{ 0 },
		},
	.options_size = sizeof(struct pulse_options),
	.run = pulse_run,
};
