#include "session/api/changes/commit.h"

#include <string.h>

#include "base/array.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/changes/held.h"
#include "tools/cli/commit/bar.h"
#include "tools/cli/commit/commands.h"
#include "tools/cli/commit/outcome.h"
#include "tools/cli/commit/report.h"
#include "tools/cli/git/report.h"
#include "tools/cli/hunks/pick.h"
#include "tools/cli/prompt.h"
#include "tools/cli/select.h"

struct commit_options {
	bool patch, dry_run, outside, ignored, skip_ignored, latest, allow_risky, contents;
	struct cli_list excludes;
	const char *expect, *on_conflict, *select, *branch, *message;
};

/* What the dialog's functions share. */
struct conversation {
	struct commit_report report;
	bool risks_told;
};

static int parse_resolution(const char *word, enum resolution *ret, struct error *err)
{
	static const char *const words[] = {
		[RESOLVE_STOP] = "stop",
		[RESOLVE_MARKERS] = "markers",
		[RESOLVE_SESSION] = "session",
		[RESOLVE_HOST] = "host",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcmp(word, words[i]) == 0) {
			*ret = (enum resolution)i;
			return 0;
		}
	}
	return cli_usage_error(err, "--on-conflict takes stop, markers, session or host, not '%s'",
			       word);
}

static int parse_options(const struct cli_args *args, struct commit_request *request,
			 struct error *err)
{
	const struct commit_options *options = args->options;

	if (options->expect && options->latest)
		return cli_usage_error(err, "--expect and --latest cannot be used together");
	if (options->ignored && options->skip_ignored)
		return cli_usage_error(err, "--ignored and --skip-ignored cannot be used together");
	if (options->contents && !(options->dry_run && args->json))
		return cli_usage_error(err, "--contents needs --dry-run and --json");
	if (options->patch && options->select)
		return cli_usage_error(err, "--patch and --select cannot be used together");
	if (options->message && !(options->branch && options->message[0]))
		return cli_usage_error(err, "--message needs some text, and --branch");
	if (options->patch && args->json)
		return cli_usage_error(err, "--patch and --json cannot be used together");
	if (options->expect && review_parse_revision(options->expect, &request->expected, err) < 0)
		return error_result(err);
	return parse_resolution(options->on_conflict ?: "stop", &request->resolution, err);
}

static bool confirm_risks(void *context, const struct commit_result *result)
{
	static const struct cli_choice choices[] = { { 'y', "yes" }, { 'n', "no" }, { 0 } };
	struct conversation *conversation = context;

	report_risks(&conversation->report);
	conversation->risks_told = true;
	return cli_prompt(choices, 'n',
			  result->unconfirmed == 1 ? "Commit it too? [y/N] "
						   : "Commit them too? [y/N] ") == 'y';
}

static struct progress start_writing(void *context)
{
	const struct conversation *conversation = context;

	return bar_start(conversation->report.args->quiet);
}

static int run_commit(const struct cli_args *args, struct error *err)
{
	const struct commit_options *options = args->options;
	scoped_cli_selection selection = { {
		.excludes = options->excludes.items,
		.exclude_count = options->excludes.count,
		.scope = options->outside ? SCOPE_OUTSIDE : SCOPE_WORKSPACE,
		.skip_ignored = options->skip_ignored,
	} };
	scoped_session *session = NULL;
	scoped_commit_result result = COMMIT_RESULT_INIT;
	struct conversation conversation = { { args, &result, options->dry_run,
					       options->contents } };
	struct commit_request request = {
		.latest = options->latest,
		.allow_risky = options->allow_risky,
		.take_ignored = options->ignored,
		.dry_run = options->dry_run,
		.branch = options->branch,
		.message = options->message,
		.dialog.pick = options->patch ? pick_ask : NULL,
		.dialog.confirm_risks = !args->json && cli_can_prompt() ? confirm_risks : NULL,
		.dialog.start_writing = start_writing,
		.dialog.context = &conversation,
	};

	if (parse_options(args, &request, err) < 0 ||
	    cli_selection_read(args, options->select, &selection, err) < 0 ||
	    cli_open_session(args, SESSION_WRITE, &session, err) < 0 ||
	    cli_selection_locate(args, session, &selection, err) < 0)
		return error_result(err);
	request.selection = selection.options;

	int r = api_commit(session, &request, &result, err);
	bar_finish();
	cli_print_recovered(&result.hold.recovered);
	cli_selection_remark(args, &selection, &result.review, r);
	print_warning(&result.warning);
	print_warning(&result.untidy);
	if (result.unconfirmed > 0 && !args->json && !conversation.risks_told)
		report_risks(&conversation.report);
	if (result.refusal)
		return report_refusal(&conversation.report, err);
	if (r < 0)
		return r == -ESTALE && result.plan ? cli_fail(err, STATUS_CONFLICT, "conflict") : r;
	if (options->branch) {
		if (!args->json)
			held_print(&result.review);
		git_report_delivery(args, session, &result.git, options->dry_run);
		return STATUS_DONE;
	}
	return report_success(&conversation.report, err);
}

#define COMMIT_OPTION(member) offsetof(struct commit_options, member)

static const struct cli_flag commit_flags[] = {
	{ "patch", 'p', CLI_BOOL, COMMIT_OPTION(patch), NULL, "Choose hunk by hunk" },
	{ "select", 0, CLI_STRING, COMMIT_OPTION(select), "FILE",
	  "Take the changes and hunks that this JSON lists", CLI_PAGE_MAY },
	{ "dry-run", 'n', CLI_BOOL, COMMIT_OPTION(dry_run), NULL,
	  "List the plan, and change nothing", CLI_PAGE_MAY },
	{ "outside", 0, CLI_BOOL, COMMIT_OPTION(outside), NULL,
	  "Take in changes outside the workspace", CLI_PAGE_MAY },
	{ "exclude", 0, CLI_LIST, COMMIT_OPTION(excludes), "GLOB",
	  "Leave these paths in the session" },
	{ "ignored", 0, CLI_BOOL, COMMIT_OPTION(ignored), NULL,
	  "Edit and delete the host's ignored files too", CLI_PAGE_MAY },
	{ "skip-ignored", 0, CLI_BOOL, COMMIT_OPTION(skip_ignored), NULL,
	  "Leave what git ignores in the session" },
	{ "expect", 0, CLI_STRING, COMMIT_OPTION(expect), "REVISION",
	  "Refuse if the changes differ from that revision's", CLI_PAGE_MUST },
	{ "latest", 0, CLI_BOOL, COMMIT_OPTION(latest), NULL,
	  "Take a running session's changes, shown or not" },
	{ "allow-risky", 0, CLI_BOOL, COMMIT_OPTION(allow_risky), NULL,
	  "Commit hooks, setuid bits and agents' settings too", CLI_PAGE_MAY },
	{ "on-conflict", 0, CLI_STRING, COMMIT_OPTION(on_conflict), "HOW",
	  "stop (the default), markers, session or host" },
	{ "branch", 0, CLI_STRING, COMMIT_OPTION(branch), "NAME",
	  "Deliver the work as a git branch, and touch no file" },
	{ "message", 'm', CLI_STRING, COMMIT_OPTION(message), "TEXT",
	  "With --branch, describe what was left uncommitted" },
	{ "contents", 0, CLI_BOOL, COMMIT_OPTION(contents), NULL,
	  "With -n --json, give each conflict's sides and each merge", CLI_PAGE_MAY },
	{ 0 },
};

const struct cli_command cmd_commit = {
	.name = "commit",
	.operands = "[PATH...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "Apply a session's changes to the host",
	.description =
		"All of the chosen changes are applied, or none. Text that both sides edited is\n"
		"merged; any other conflict stops the commit with status 3. Changes to the host's\n"
		"ignored files, and agents' and editors' settings, are held back unless named.\n"
		"What is not committed stays in the session, and 'scratchfs undo' takes the\n"
		"commit back.\n",
	.examples = "scratchfs commit\n"
		    "scratchfs commit -p src\n"
		    "scratchfs commit --branch fix -m 'Fix the parser'\n"
		    "scratchfs commit --skip-ignored --exclude '*.log'\n"
		    "scratchfs commit README.md --on-conflict markers\n",
	.flags = commit_flags,
	.options_size = sizeof(struct commit_options),
	.traits = CLI_PAGE_ACTS,
	.run = run_commit,
};
