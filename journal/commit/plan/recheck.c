#include "journal/commit/plan/recheck.h"

#include "base/text.h"
#include "journal/commit/host/cursor.h"
#include "policy/route/route.h"

struct recheck {
	int64_t checked_ns;
	const struct span *own;
	struct error *err;
};

/* A time in the future is from another machine's clock, and says nothing. */
static int check_time(const struct recheck *recheck, const char *path, const struct stat *st)
{
	const int64_t time_ns = timespec_to_ns(st->st_ctim);

	if (time_ns <= recheck->checked_ns || time_ns > clock_ns(CLOCK_REALTIME) ||
	    span_has(recheck->own, st->st_ino))
		return 0;
	error_because(recheck->err, "host_just_changed");
	return error_set(recheck->err, ESTALE, "'%s' has just changed on the host", path);
}

static int visit(const struct tree_entry *entry, void *recheck)
{
	if (starts_with(entry->name, POLICY_STAGE_PREFIX))
		return TREE_SKIP;
	return check_time(recheck, entry->path, &entry->st) ?: tree_skip_unreadable(entry);
}

/* What cannot be walked is left to the operations on it. */
static int check_tree(struct recheck *recheck, const char *path)
{
	struct stat st;

	if (lstat(path, &st) < 0 || !S_ISDIR(st.st_mode))
		return 0;

	int r = check_time(recheck, path, &st) ?: tree_walk(AT_FDCWD, path, visit, recheck);
	return recheck->err->code ? r : 0;
}

int plan_recheck_trees(const struct plan *plan, const struct span *own, struct error *err)
{
	struct recheck recheck = { plan->checked_ns, own, err };
	const struct change *last_root = NULL;

	for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		const struct change *change = step->change;

		if (step->fate != FATE_APPLY || change->kind == CHANGE_NONE)
			continue;
		if (change->from && S_ISDIR(change->after.mode) && !step->overrides &&
		    check_tree(&recheck, change->from) < 0)
			return error_result(err);
		if (change->ignored_length == 0 ||
		    (last_root && path_is_within(change->path, last_root->path)))
			continue;
		last_root = change_ignored_root(change);
		if (S_ISDIR(change_mode(last_root)) &&
		    check_tree(&recheck, last_root->host_path) < 0)
			return error_result(err);
	}
	return 0;
}
