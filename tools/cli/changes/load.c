#include "tools/cli/changes/load.h"

#include <string.h>

#include "base/path.h"
#include "journal/exchange/git/git.h"
#include "journal/exchange/ignore.h"
#include "journal/risks.h"
#include "journal/shown.h"
#include "policy/policy.h"
#include "tools/cli/output.h"

int review_open(struct session *session, enum session_access access, struct review *review,
		struct error *err)
{
	if (layer_open(session, access, &review->layer, err) < 0 ||
	    session_load_policy(session, &review->policy, err) < 0)
		return error_result(err);

	const struct change_source source = {
		.store = review->layer->store,
		.revision = review->layer->revision,
		.workspace = session->workspace,
		.policy = review->policy,
	};
	if (changes_load(&source, &review->list, err) < 0 ||
	    git_mark_changes(review->list, err) < 0 || ignore_mark(review->list, err) < 0)
		return error_result(err);
	return risks_assess(review->list, err);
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

int review_select(struct review *review, const struct cli_args *args,
		  const struct selection_options *options, struct error *err)
{
	struct selection_options complete = *options;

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
