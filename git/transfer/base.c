/* The session's base, beside where the host is now. */
#include "base/path.h"
#include "base/relative.h"
#include "git/transfer/transfer.h"

static bool is_tracked_work(const struct change_list *list, const struct change *change)
{
	return change->kind != CHANGE_NONE && change->place == PLACE_WORKSPACE &&
	       change->ignored_length == 0 && changes_git_length(list, change->path) == 0;
}

static bool commits_work(const struct plan *plan, const char *tree)
{
	for (size_t i = 0; i < plan->step_count; i++)
		if (plan->steps[i].fate != FATE_KEEP &&
		    is_tracked_work(plan->changes, plan->steps[i].change) &&
		    path_is_within(plan->steps[i].change->path, tree))
			return true;
	return false;
}

static int compare_heads(const char *tree, const struct git_head *base, const struct git_head *host,
			 struct git_standing *ret, struct error *err)
{
	const struct git git = { tree };
	scoped_buffer count = { 0 };

	int r = git_contains(&git, host->commit.text, base->commit.text, err);
	ret->is_lacking = r == 0;
	if (r < 0 || !host->commit.text[0] || strcmp(host->commit.text, base->commit.text) == 0)
		return MIN(r, 0);
	r = git_ask(&git, &count, err, "rev-list", "--count", "--ignore-missing", host->commit.text,
		    "--not", base->commit.text[0] ? base->commit.text : NULL, "--");
	ret->host_commits = r == 0 ? strtoul(count.data, NULL, 10) : 0;
	return MIN(r, 0);
}

static void refuse(const struct git_head *base, const struct git_head *host, const char *place,
		   struct error *refusal)
{
	error_because(refusal, "base_lacking");
	error_format(
		refusal, ECANCELED,
		"the session's work%s%s starts from %.*s%s%s, which the host's %s does not have",
		place[0] ? " in " : "", place, BASE_SHOWN_DIGITS, base->commit.text,
		base->branch[0] ? " on " : "", ref_short_name(base->branch),
		host->branch[0] ? ref_short_name(host->branch) : "detached HEAD");
}

static int name_base(const struct git_head *head, struct git_standing *base)
{
	base->commit = strdup(head->commit.text);
	base->branch = head->branch[0] ? strdup(ref_short_name(head->branch)) : NULL;
	return !base->commit || (head->branch[0] && !base->branch) ? -ENOMEM : 0;
}

/* A stopped session that has yet to learn that it must hold is said to hold already. */
static int report_tree(const struct plan *plan, const char *tree, struct git_report *report,
		       struct error *err)
{
	const struct change_source *source = &plan->changes->source;
	const char *place = path_beneath(tree, source->workspace);
	const bool has_work = commits_work(plan, tree);
	struct git_standing nested = { 0 }, *base = place[0] ? &nested : &report->base;
	struct base_record record;
	struct git_head host;

	int r = base_record_read(source->store, source->revision, tree, &record);
	if (r <= 0)
		return r < 0 ? error_set(err, r, "read the session's base: %m") : 0;
	if (!has_work && (place[0] || !record.holds))
		return 0;
	if (!place[0] && name_base(&record.head, base) < 0)
		return error_no_memory(err);
	base->holds = record.holds;
	if (git_head_stamp(tree, record.head.branch) == record.head.stamp ||
	    !git_head_read(tree, &host))
		return 0;

	r = compare_heads(tree, &record.head, &host, base, err);
	base->holds |= base->is_lacking;
	if (base->is_lacking && has_work && !report->refusal.code &&
	    base_record_check(&record, &report->refusal) == 0)
		refuse(&record.head, &host, place, &report->refusal);
	return r;
}

int base_report(const struct plan *plan, struct git_report *report, struct error *err)
{
	const struct change_source *source = &plan->changes->source;
	scoped_string_list trees = { 0 };

	int r = base_trees_read(source->store, source->revision, &trees);
	if (r < 0)
		return error_set(err, r, "read the session's base: %m");
	for (size_t i = 0; r == 0 && i < trees.count; i++)
		r = report_tree(plan, trees.items[i], report, err);
	return r;
}

int base_blame_pruning(const struct repository *repository, struct error *err)
{
	const struct change_source *source = &repository->list->source;
	scoped_string_list trees = { 0 };
	struct base_record record;
	int r = 0;

	(void)base_trees_read(source->store, source->revision, &trees);
	for (size_t i = 0; r == 0 && i < trees.count; i++)
		if (base_record_read(source->store, source->revision, trees.items[i], &record) > 0)
			r = base_record_check(&record, err);
	return r;
}
