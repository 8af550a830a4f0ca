/* The session's base, beside where the host is now. */
#include "git/transfer/transfer.h"

#define SHOWN_DIGITS 12

static bool is_tracked_work(const struct change_list *list, const struct change *change)
{
	return change->kind != CHANGE_NONE && change->place == PLACE_WORKSPACE &&
	       change->ignored_length == 0 && changes_git_length(list, change->path) == 0;
}

static bool commits_work(const struct plan *plan)
{
	for (size_t i = 0; i < plan->step_count; i++)
		if (plan->steps[i].fate != FATE_KEEP &&
		    is_tracked_work(plan->changes, plan->steps[i].change))
			return true;
	return false;
}

static int compare_heads(const char *workspace, const struct git_head *base,
			 const struct git_head *host, struct git_standing *ret, struct error *err)
{
	const struct git git = { workspace };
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

static void refuse(const struct git_head *base, const struct git_head *host, struct error *refusal)
{
	error_because(refusal, "base_lacking");
	error_format(refusal, ECANCELED,
		     "the session's work starts from %.*s%s%s, which the host's %s does not have",
		     SHOWN_DIGITS, base->commit.text, base->branch[0] ? " on " : "",
		     ref_short_name(base->branch),
		     host->branch[0] ? ref_short_name(host->branch) : "detached HEAD");
}

/* A stopped session learns that it has to hold when it next runs. It is said to hold already. */
int base_report(const struct plan *plan, struct git_report *report, struct error *err)
{
	const struct change_source *source = &plan->changes->source;
	struct git_standing *base = &report->base;
	struct base_record record;
	struct git_head host;

	int r = base_record_read(source->store, source->revision, &record);
	if (r < 0)
		return error_set(err, r, "read the session's base: %m");
	const bool has_work = r > 0 && commits_work(plan);
	if (r == 0 || !(record.holds || has_work))
		return 0;

	base->holds = record.holds;
	base->commit = strdup(record.head.commit.text);
	base->branch = record.head.branch[0] ? strdup(ref_short_name(record.head.branch)) : NULL;
	if (!base->commit || (record.head.branch[0] && !base->branch))
		return error_no_memory(err);
	if (git_head_stamp(source->workspace, record.head.branch) == record.head.stamp ||
	    !git_head_read(source->workspace, &host))
		return 0;

	r = compare_heads(source->workspace, &record.head, &host, base, err);
	base->holds |= base->is_lacking;
	if (base->is_lacking && has_work)
		refuse(&record.head, &host, &report->refusal);
	return r;
}
