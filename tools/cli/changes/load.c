#include "tools/cli/changes/load.h"

#include <string.h>

#include "base/number.h"
#include "base/path.h"
#include "git/ignore/ignore.h"
#include "journal/changes/risks.h"
#include "journal/changes/shown.h"
#include "journal/changes/text/merge.h"
#include "journal/commit/plan/conflict.h"
#include "policy/policy.h"
#include "session/client/history.h"
#include "tools/cli/output.h"

static int open_layer(struct session *session, enum session_access access, struct review *review,
		      struct change_source *ret, struct error *err)
{
	if (layer_open(session, access, &review->layer, err) < 0 ||
	    session_load_policy(session, &review->policy, err) < 0)
		return error_result(err);

	*ret = (struct change_source){
		.store = review->layer->store,
		.revision = review->layer->revision,
		.workspace = session->workspace,
		.policy = review->policy,
	};
	return 0;
}

static int load_changes(struct review *review, const struct change_source *source,
			struct error *err)
{
	if (changes_load(source, &review->list, err) < 0)
		return error_result(err);
	if (source->since)
		return ignore_mark(review->list, err);
	if (git_mark_changes(review->list, err) < 0 || ignore_mark(review->list, err) < 0)
		return error_result(err);
	return risks_assess(review->list, err);
}

int review_open(struct session *session, enum session_access access, struct review *review,
		struct error *err)
{
	struct change_source source;

	int r = open_layer(session, access, review, &source, err);
	return r < 0 ? r : load_changes(review, &source, err);
}

static int find_span(const struct layer *layer, const char *from, const char *to,
		     struct change_source *source, struct error *err)
{
	int r = from ? history_find(layer, from, &source->since, err) : 0;

	return r == 0 && to ? history_find(layer, to, &source->revision, err) : r;
}

/* A running session can drop a snapshot, and its rows with it, so they are looked for again. */
int review_open_span(struct session *session, const char *from, const char *to,
		     struct review *review, struct error *err)
{
	struct change_source source;

	if (open_layer(session, SESSION_READ, review, &source, err) < 0 ||
	    find_span(review->layer, from, to, &source, err) < 0 ||
	    load_changes(review, &source, err) < 0)
		return error_result(err);
	return find_span(review->layer, from, to, &source, err);
}

void review_close(struct review *review)
{
	free(review->directory);
	selection_free(review->selection);
	changes_free(review->list);
	policy_free(review->policy);
	layer_close(review->layer);
	*review = (struct review){ 0 };
}

/* As in git, -C moves the start of relative paths, unless the user is in there already. */
static char *find_directory(const struct cli_args *args, const char *workspace)
{
	scoped_free char *current = realpath(".", NULL);

	if (current && (!args->workspace || path_is_within(current, workspace)))
		return take_ptr(current);
	return strdup(workspace);
}

/* `diff NAME` is an easy slip for `diff -s NAME`, and its empty answer would mislead. */
static bool mention_session_operand(const struct cli_args *args)
{
	scoped_session *session = NULL;

	if (args->operand_count == 0 || args->json ||
	    session_open(args->operands[0], &session, &(struct error){ 0 }) < 0)
		return false;
	cli_note("'%s' is taken as a path; for the session, use -s %s", args->operands[0],
		 session->name);
	return true;
}

/* So would the empty answer for a mistyped path, or for `diff HEAD`. */
static void mention_missing_operands(const struct review *review, const struct cli_args *args)
{
	scoped_fd dir_fd = path_open(AT_FDCWD, review->directory, O_PATH | O_DIRECTORY, 0);
	struct stat st;

	for (size_t i = 0; dir_fd >= 0 && !args->json && i < args->operand_count; i++)
		if (!strpbrk(args->operands[i], "*?[") &&
		    fstatat(dir_fd, args->operands[i], &st, AT_SYMLINK_NOFOLLOW) < 0 &&
		    errno == ENOENT)
			cli_note("the host has no '%s', and no change there is shown",
				 args->operands[i]);
}

/* Scripts exclude what may not be there, so this is no failure. But a typo lets the path through.
 */
static void mention_idle_excludes(const struct review *review,
				  const struct selection_options *options)
{
	for (size_t i = 0; i < options->exclude_count; i++)
		if (!selection_exclude_matches(review->selection, review->list, i))
			cli_note("--exclude '%s' matches no change", options->excludes[i]);
}

int review_select(struct review *review, const struct cli_args *args,
		  const struct selection_options *options, struct error *err)
{
	struct selection_options complete = *options;

	selection_free(take_ptr(review->selection));
	free(review->directory);
	review->directory = find_directory(args, review->list->source.workspace);
	if (!review->directory)
		return error_no_memory(err);
	complete.directory = review->directory;
	complete.paths = (const char *const *)args->operands;
	complete.path_count = args->operand_count;

	int r = selection_new(&complete, &review->selection, err);
	if (r < 0)
		return r == -EINVAL ? cli_fail(err, STATUS_USAGE, "usage") : r;
	r = selection_apply(review->selection, review->list, err);
	if (r == -ENOENT || (r == 0 && changes_count_chosen(review->list) == 0)) {
		if (!mention_session_operand(args) && r == 0)
			mention_missing_operands(review, args);
	} else if (r == 0 && !args->json) {
		mention_idle_excludes(review, options);
	}
	if (r < 0 || options->closure == SELECT_MATCHES)
		return r;
	return git_check_selection(review->list, err);
}

void review_record_shown(const struct review *review)
{
	struct error err = { 0 };

	if (shown_record(review->layer->session->dir_fd, review->list, review->selection, &err) < 0)
		cli_warn("%s", err.message);
}

/* Goes through a commit as far as it can without changing anything. */
static int foresee_commit(const struct review *review, struct git_report *git, struct error *err)
{
	const struct session *session = review->layer->session;
	const struct git_options git_options = { session->name, session->dir_fd, GIT_TO_SHOW };
	const struct check_options check = { .merge = merge_text };
	scoped_plan *plan = NULL;

	if (plan_new(review->list, PLAN_ALL, &plan, err) < 0)
		return error_result(err);
	plan_recall(plan, session->dir_fd, session->created_ns);
	if (git_adjust_plan(plan, &git_options, git, err) < 0 || plan_check(plan, &check, err) < 0)
		return error_result(err);
	plan_mark_conflicts(plan);
	return 0;
}

void review_mark_conflicts(const struct review *review, struct git_report *git)
{
	struct error obstacle = { 0 };

	if (foresee_commit(review, git, &obstacle) < 0)
		cli_warn("conflicts are not shown: %s", obstacle.message);
}

int review_parse_revision(const char *text, uint64_t *ret, struct error *err)
{
	if (number_parse(text, SHOWN_LAST - 1, ret) && *ret != 0)
		return 0;
	err->hint = "'scratchfs status --json' gives the revision";
	return cli_usage_error(err, "--expect takes a revision number, not '%s'", text);
}

int review_expect(const struct review *review, uint64_t revision, struct error *err)
{
	if (revision == 0 || shown_expect(review->layer->session->dir_fd, revision, review->list,
					  review->selection, err) == 0)
		return 0;
	return cli_fail(err, STATUS_FAILED, "unreviewed");
}
