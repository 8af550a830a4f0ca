/* The end of `run`, which needs the helper's libraries: the summary, and the offer that follows. */
#include <inttypes.h>

#include "session/api/run/summary.h"
#include "tools/cli/changes/held.h"
#include "tools/cli/helper.h"
#include "tools/cli/output.h"
#include "tools/cli/prompt.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

struct closing_options {
	bool offer;
};

struct summary {
	struct change_counts counts;
	const char *loss; /* static text, or NULL */
	char revision[sizeof("18446744073709551615")];
};

/* Lets go of the layer again, so that nothing waits while the user thinks. */
static int sum_up(struct session *session, bool offer, struct summary *ret, struct error *err)
{
	scoped_summary_result summary = { 0 };
	const struct review *review = &summary.review;

	if (api_summary(session, &(struct summary_request){ offer }, &summary, err) < 0)
		return error_result(err);
	result_say_summary(session, review->policy, &summary.counts, summary.line.data);
	if (offer)
		held_print(review);

	ret->counts = summary.counts;
	ret->loss = summary_loss(review->list);
	(void)snprintf(ret->revision, sizeof(ret->revision), "%" PRIu64, review->layer->revision);
	return 0;
}

static int run_subcommand(const struct session *session, const char *name, const char *flag,
			  const char *value, struct error *err)
{
	const char *const argv[] = { "scratchfs", name, "-s", session->id, flag, value, NULL };

	return helper_run(argv, err);
}

static char ask(const struct summary *summary)
{
	static const struct cli_choice choices[] = {
		{ 'c', "commit" }, { 'd', "diff" }, { 'k', "keep" }, { 'x', "discard" }, { 0 },
	};

	/* Again at each question, since a diff leaves out .git. */
	if (summary->loss)
		cli_say("A commit would leave the whole repository %s.", summary->loss);
	if (summary->counts.workspace > 0)
		return cli_prompt(choices, 'k', "[d]iff, [c]ommit, [k]eep or [x] discard? [k] ");
	return cli_prompt(choices + 1, 'k', "[d]iff, [k]eep or [x] discard? [k] ");
}

/* A commit or discard that fails has said why, and leaves the choice open. */
static int offer(const struct session *session, const struct summary *summary, struct error *err)
{
	const char *scope = summary->counts.workspace > 0 ? NULL : "--outside";

	for (;;) {
		const char answer = ask(summary);
		int status;

		if (answer == 'd') {
			status = run_subcommand(session, "diff", scope, NULL, err);
		} else if (answer == 'c') {
			status = run_subcommand(session, "commit", "--expect", summary->revision,
						err);
		} else if (answer == 'x') {
			status = run_subcommand(session, "discard", NULL, NULL, err);
		} else {
			cli_say("Kept. Go on with 'scratchfs run -s %s', or review with "
				"'scratchfs diff -s %s'.",
				session->name, session->name);
			return STATUS_DONE;
		}
		if (status < 0 || (status == STATUS_DONE && answer != 'd'))
			return status;
	}
}

static int closing_main(const struct cli_args *args, struct error *err)
{
	const struct closing_options *options = args->options;
	scoped_session *session = NULL;
	struct summary summary = { 0 };

	int r = cli_open_session(args, SESSION_READ, &session, err);
	if (r == 0)
		r = sum_up(session, options->offer, &summary, err);
	if (r < 0)
		return r == -ENOENT ? STATUS_DONE : r; /* discarded meanwhile */

	if (options->offer && summary.counts.workspace + summary.counts.outside > 0)
		return offer(session, &summary, err);
	return STATUS_DONE;
}

const struct cli_command cmd_closing = {
	.name = CLOSING_COMMAND,
	.summary = "Sum up a session's changes, and drop it if it is unnamed and has none",
	.traits = CLI_INTERNAL,
	.flags =
		(const struct cli_flag[]){
			{ "offer", 0, CLI_BOOL, offsetof(struct closing_options, offer), NULL,
			  "Ask what to do with them" },
			{ 0 },
		},
	.options_size = sizeof(struct closing_options),
	.run = closing_main,
};
