#include "journal/commit/commit.h"

#include <string.h>

#include "base/array.h"
#include "base/number.h"
#include "journal/changes/shown.h"
#include "journal/changes/text/merge.h"
#include "journal/commit/plan/conflict.h"
#include "journal/history/discard.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/commit/bar.h"
#include "tools/cli/commit/commands.h"
#include "tools/cli/commit/hold.h"
#include "tools/cli/commit/outcome.h"
#include "tools/cli/commit/report.h"
#include "tools/cli/hunks/numbered.h"
#include "tools/cli/hunks/pick.h"
#include "tools/cli/output.h"
#include "tools/cli/prompt.h"
#include "tools/cli/select.h"

struct commit_options {
	bool patch, dry_run, outside, skip_ignored, latest, allow_risky;
	struct cli_list excludes;
	const char *expect, *on_conflict, *select;
};

struct job {
	const struct cli_args *args;
	const struct commit_options *options;
	enum resolution resolution;
	uint64_t expected; /* a revision, or 0 */
	struct choice choice;
	struct selection_options selection;
	struct session *session;
	struct hold hold;
	struct review review;
	struct plan *plan;
	struct git_report git;
};

static struct commit_report report_of(const struct job *job)
{
	return (struct commit_report){ job->args, &job->review, job->plan, &job->git,
				       job->options->dry_run };
}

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

static int parse_options(struct job *job, struct error *err)
{
	const struct commit_options *options = job->options;

	if (options->expect && options->latest)
		return cli_usage_error(err, "--expect and --latest cannot be used together");
	if (options->patch && options->select)
		return cli_usage_error(err, "--patch and --select cannot be used together");
	if (options->patch && job->args->json)
		return cli_usage_error(err, "--patch and --json cannot be used together");
	if (options->expect && review_parse_revision(options->expect, &job->expected, err) < 0)
		return error_result(err);
	return options->on_conflict ? parse_resolution(options->on_conflict, &job->resolution, err)
				    : 0;
}

/* -n and -p show what they go on to use, so they need no earlier look. */
static int check_expectation(struct job *job, struct error *err)
{
	const struct commit_options *options = job->options;
	const struct review *review = &job->review;
	const int session_fd = job->session->dir_fd;

	if (!job->expected && review->layer->commands_running && !options->latest &&
	    !options->dry_run && !options->patch && changes_count_chosen(review->list) > 0 &&
	    shown_last(session_fd, &job->expected) < 0) {
		err->hint =
			"look with 'scratchfs status' or 'scratchfs diff' first, or add --latest";
		error_format(err, ESTALE, "'%s' is running, and its changes have not been shown",
			     job->session->name);
		return cli_fail(err, STATUS_FAILED, "unreviewed");
	}
	return review_expect(review, job->expected, err);
}

/* Before the session is held, since whoever writes the choice may need it. */
static int read_selection(struct job *job, struct error *err)
{
	const struct commit_options *options = job->options;

	job->selection = (struct selection_options){
		.excludes = options->excludes.items,
		.exclude_count = options->excludes.count,
		.scope = options->outside ? SCOPE_OUTSIDE : SCOPE_WORKSPACE,
		.skip_ignored = options->skip_ignored,
		.closure = SELECT_PREREQUISITES,
	};
	return choice_read(job->args, options->select, &job->choice, &job->selection, err);
}

static int make_plan(struct job *job, struct error *err)
{
	const struct commit_options *options = job->options;

	if (review_open(job->session, SESSION_WRITE, &job->review, err) < 0 ||
	    review_select(&job->review, job->args, &job->selection, err) < 0 ||
	    check_expectation(job, err) < 0 ||
	    choice_check(&job->choice, job->review.list, err) < 0 ||
	    plan_new(job->review.list, PLAN_SELECTED, &job->plan, err) < 0)
		return error_result(err);
	plan_recall(job->plan, job->session->dir_fd, job->session->created_ns);
	if (!options->patch)
		return numbered_commit(job->plan, job->choice.hunks, err);

	scoped_git_report foreseen = { 0 };
	review_mark_conflicts(&job->review, &foreseen);
	hold_yield_turn(&job->hold);
	int r = pick_hunks(job->plan, &foreseen, err);
	return r < 0 ? r : hold_regain_turn(&job->hold, err);
}

static size_t count_needing_consent(const struct job *job)
{
	size_t count = 0;

	for (size_t i = 0; !job->options->allow_risky && i < job->plan->step_count; i++)
		count += step_needs_consent(&job->plan->steps[i]);
	return count;
}

/* Gives 1 if the risky changes may go, which the layer's frozen revision keeps as they were shown.
 */
static int ask_consent(struct job *job, struct error *err)
{
	static const struct cli_choice choices[] = { { 'y', "yes" }, { 'n', "no" }, { 0 } };
	const struct commit_report report = report_of(job);
	const size_t count = count_needing_consent(job);

	if (count == 0 || job->args->json)
		return count == 0;
	report_risks(&report);
	if (job->options->dry_run || !cli_can_prompt())
		return 0;

	hold_yield_turn(&job->hold);
	char answer = cli_prompt(choices, 'n',
				 count == 1 ? "Commit it too? [y/N] " : "Commit them too? [y/N] ");
	int r = hold_regain_turn(&job->hold, err);
	return r < 0 ? r : answer == 'y';
}

static int refuse_risks(const struct job *job, struct error *err)
{
	const struct commit_report report = report_of(job);
	const size_t count = count_needing_consent(job);

	err->hint =
		"name such a path to commit it, leave it out with --exclude, or add --allow-risky";
	error_format(err, EPERM,
		     "%zu risky change%s could run code on the host; nothing was committed", count,
		     plural(count));
	return report_refusal(&report, STATUS_FAILED, "risky", err);
}

static bool only_ignored_trees_conflict(const struct plan *plan)
{
	for (size_t i = 0; i < plan->step_count; i++)
		if (plan->steps[i].conflict && plan->steps[i].conflict != CONFLICT_IGNORED_TREE)
			return false;
	return true;
}

static const char *conflict_hint(const struct plan *plan, enum resolution tried)
{
	if (only_ignored_trees_conflict(plan))
		return "keep the host's with '--on-conflict host' and build again, or leave them "
		       "in "
		       "the session with --skip-ignored";
	if (tried == RESOLVE_STOP)
		return "choose with 'scratchfs commit PATH --on-conflict markers|session|host', or "
		       "leave it out with --exclude";
	if (tried == RESOLVE_MARKERS)
		return "markers need text on both sides; for these choose with 'scratchfs commit "
		       "PATH --on-conflict session|host', or leave them out with --exclude";
	return "these cannot be resolved in that way; use '--on-conflict host', or leave them out "
	       "with --exclude";
}

static int refuse_conflicts(const struct job *job, struct error *err)
{
	const struct commit_report report = report_of(job);
	const size_t count = count_conflicts(job->plan);

	if (job->git.refusal.code) {
		*err = job->git.refusal;
	} else {
		err->hint = conflict_hint(job->plan, job->resolution);
		error_format(err, ESTALE, "%zu conflict%s with the host; nothing was committed",
			     count, plural(count));
	}
	return report_refusal(&report, STATUS_CONFLICT, "conflict", err);
}

static int check_host(struct job *job, struct error *err)
{
	const struct session *session = job->session;
	const struct git_options git = { session->name, session->dir_fd, GIT_TO_COMMIT };
	const struct check_options check = { merge_text, job->resolution };

	int r = git_adjust_plan(job->plan, &git, &job->git, err);
	return r < 0 ? r : plan_check(job->plan, &check, err);
}

static int carry_out(const struct job *job, struct error *err)
{
	const struct commit_session target = layer_commit_session(job->review.layer);
	const struct progress progress = bar_start(job->args->quiet);
	const size_t count = plan_count_settled(job->plan);
	struct error warning = { 0 };

	int r = commit_run(&target, job->plan, &progress, &warning, err);
	bar_finish();
	print_warning(&warning);
	if (r < 0)
		return r;

	if (count > 0)
		audit_changes(job->session, AUDIT_COMMIT, count);
	shown_forget(job->session->dir_fd, job->review.list);
	if (discard_forget(&target, clock_ns(CLOCK_REALTIME) - DISCARD_KEPT_NS, &warning) < 0)
		print_warning(&warning);
	return 0;
}

static int run_job(struct job *job, struct error *err)
{
	if (parse_options(job, err) < 0 || read_selection(job, err) < 0 ||
	    cli_open_session(job->args, SESSION_WRITE, &job->session, err) < 0 ||
	    hold_take(&job->hold, job->session, err) < 0 || make_plan(job, err) < 0)
		return error_result(err);
	if (job->options->dry_run)
		review_record_shown(&job->review);

	const int consent = ask_consent(job, err);
	if (consent < 0 || check_host(job, err) < 0)
		return error_result(err);
	if (job->git.refusal.code || count_conflicts(job->plan) > 0)
		return refuse_conflicts(job, err);
	if (!consent)
		return refuse_risks(job, err);

	int r = job->options->dry_run ? commit_rehearse(job->plan, err) : carry_out(job, err);
	if (r < 0)
		return r == -ESTALE ? cli_fail(err, STATUS_CONFLICT, "conflict") : r;

	const struct commit_report report = report_of(job);
	report_success(&report);
	return STATUS_DONE;
}

static int run_commit(const struct cli_args *args, struct error *err)
{
	struct job job = { .args = args, .options = args->options, .hold = NO_HOLD };
	int r = run_job(&job, err);

	git_report_free(&job.git);
	plan_free(job.plan);
	review_close(&job.review);
	choice_free(&job.choice);
	hold_release(&job.hold);
	session_close(job.session);
	return r;
}

#define OPTION(member) offsetof(struct commit_options, member)

static const struct cli_flag commit_flags[] = {
	{ "patch", 'p', CLI_BOOL, OPTION(patch), NULL, "Choose hunk by hunk" },
	{ "select", 0, CLI_STRING, OPTION(select), "FILE",
	  "Take the changes and hunks that this JSON lists" },
	{ "dry-run", 'n', CLI_BOOL, OPTION(dry_run), NULL, "List the plan, and change nothing" },
	{ "outside", 0, CLI_BOOL, OPTION(outside), NULL, "Take in changes outside the workspace" },
	{ "exclude", 0, CLI_LIST, OPTION(excludes), "GLOB", "Leave these paths in the session" },
	{ "skip-ignored", 0, CLI_BOOL, OPTION(skip_ignored), NULL,
	  "Leave what git ignores in the session" },
	{ "expect", 0, CLI_STRING, OPTION(expect), "REVISION",
	  "Refuse if the changes differ from that revision's" },
	{ "latest", 0, CLI_BOOL, OPTION(latest), NULL,
	  "Take a running session's changes, shown or not" },
	{ "allow-risky", 0, CLI_BOOL, OPTION(allow_risky), NULL,
	  "Commit git hooks, git commands and setuid bits" },
	{ "on-conflict", 0, CLI_STRING, OPTION(on_conflict), "HOW",
	  "stop (the default), markers, session or host" },
	{ 0 },
};

const struct cli_command cmd_commit = {
	.name = "commit",
	.operands = "[PATH...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "Apply a session's changes to the host",
	.description =
		"All of the chosen changes are applied, or none. Text that both sides edited is\n"
		"merged; any other conflict stops the commit with status 3. What is not committed\n"
		"stays in the session, and 'scratchfs undo' takes the commit back.\n",
	.examples = "scratchfs commit\n"
		    "scratchfs commit -p src\n"
		    "scratchfs commit --skip-ignored --exclude '*.log'\n"
		    "scratchfs commit README.md --on-conflict markers\n",
	.flags = commit_flags,
	.options_size = sizeof(struct commit_options),
	.run = run_commit,
};
