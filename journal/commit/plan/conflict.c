#include "journal/commit/plan/conflict.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "journal/commit/plan/checker.h"
#include "policy/secrets/real.h"

static const struct {
	const char *name, *description;
} conflicts[] = {
	[CONFLICT_NONE] = { "none", "no conflict" },
	[CONFLICT_BOTH_EDITED] = { "both_edited", "changed on the host too" },
	[CONFLICT_BOTH_ADDED] = { "both_added", "added on the host too" },
	[CONFLICT_HOST_EDITED] = { "host_edited", "removed or renamed here, changed on the host" },
	[CONFLICT_HOST_DELETED] = { "host_deleted",
				    "changed here, deleted or replaced on the host" },
	[CONFLICT_UNSEEN] = { "unseen", "written over a host edit that the session had not read" },
	[CONFLICT_HOST_ADDED] = { "host_added", "removed here, and the host has added to it" },
	[CONFLICT_MOVED_TREE] = { "moved_tree", "renamed here, and the host has changed it since" },
	[CONFLICT_PARENT] = { "parent",
			      "its directory is gone from the host, or is a symlink now" },
	[CONFLICT_IGNORED_TREE] = { "ignored_tree", "an ignored tree that the host changed too" },
	[CONFLICT_OWNER] = { "owner", "replacing it would lose its owner or group" },
	[CONFLICT_HARD_LINK] = { "hard_link", "has hard links that the session has not seen" },
	[CONFLICT_IN_USE] = { "in_use", "in use on the host" },
	[CONFLICT_REPOSITORY] = { "git_repository", "the repository cannot take it" },
	[CONFLICT_OFF_LIMITS] = { "off_limits", "touches a path that is hidden or protected" },
};

const char *conflict_name(enum conflict conflict)
{
	return conflicts[conflict].name;
}

const char *conflict_describe(enum conflict conflict)
{
	return conflicts[conflict].description;
}

bool is_off_limits(const struct change_list *changes, const char *path)
{
	return changes->source.policy &&
	       policy_route(changes->source.policy, path) >= ROUTE_READ_ONLY;
}

bool is_host_work(const struct checker *checker, uint64_t ino, int64_t time_ns, int64_t since_ns)
{
	return time_ns > since_ns && !spans_hold(&checker->plan->spans, ino, time_ns);
}

int checker_read_node(const struct checker *checker, uint64_t id, struct node_row *ret)
{
	const struct change_source *source = &checker->changes->source;

	return store_get_node(source->store, source->revision, id, ret);
}

void note_host_work(struct step *step, int64_t time_ns)
{
	step->detail->host_work_ns = MAX(step->detail->host_work_ns, time_ns);
}

/* One that the session's side cannot override must not hide behind one that it can. */
static int rank(enum conflict conflict)
{
	return conflict >= CONFLICT_IN_USE ? (int)conflict : conflict != CONFLICT_NONE;
}

int set_conflict(struct step *step, enum conflict conflict, const char *path)
{
	step->conflicts_found |= 1U << conflict;
	if (rank(conflict) <= rank(step->conflict))
		return 0;
	step->conflict = conflict;
	free(step->detail->conflict_path);
	step->detail->conflict_path = path ? strdup(path) : NULL;
	return path && !step->detail->conflict_path ? -ENOMEM : 0;
}

static int find_vacated(struct checker *checker)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < checker->plan->step_count; i++) {
		const struct step *step = &checker->plan->steps[i];
		const struct change *change = step->change;

		if (step->fate == FATE_APPLY && change->kind == CHANGE_DELETED)
			r = path_map_add(&checker->vacated, &change->host_path);
		else if (step->fate == FATE_APPLY && change->kind == CHANGE_RENAMED)
			r = path_map_add(&checker->vacated, &change->from);
	}
	return r;
}

/* Nothing goes over a real file that was kept from the session, or into such a directory. */
static bool is_barred(const struct policy *policy, const struct change *change)
{
	for (const struct change *at = change; policy && at; at = at->parent) {
		const bool has_base = at->before->mode != 0 && at->kind != CHANGE_RENAMED;

		if (at != change && has_base)
			break;
		if (policy_bars_commit(policy, at->path, has_base) ||
		    (at->host_path != at->path &&
		     policy_bars_commit(policy, at->host_path, has_base)))
			return true;
	}
	return false;
}

/* The daemon lets a directory be renamed whatever rules lie beneath its new name. */
static int judge_route(const struct checker *checker, struct step *step)
{
	const struct change *change = step->change;

	if (step->fate != FATE_APPLY || change->kind == CHANGE_NONE)
		return 0;
	if (is_barred(checker->changes->source.policy, change))
		return set_conflict(step, CONFLICT_OFF_LIMITS, NULL);
	return 0;
}

static int judge_all(struct checker *checker)
{
	struct plan *plan = checker->plan;
	struct error *err = checker->err;

	if (find_vacated(checker) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < plan->step_count; i++) {
		struct step *step = &plan->steps[i];

		if (step->fate != FATE_APPLY)
			continue;

		int r = step->checked ? 0 : judge_step(checker, step);
		step->checked = true;
		if (r == 0)
			r = judge_route(checker, step);
		if (r < 0)
			return error_set(err, r, "compare '%s' with the host: %m",
					 step->change->path);
	}

	int r = judge_ignored_trees(checker);
	if (r < 0)
		return error_set(err, r, "compare ignored files with the host: %m");
	return judge_live_files(checker);
}

int plan_check(struct plan *plan, struct error *err)
{
	struct checker checker = { plan, plan->changes, HOST_CURSOR, .err = err };

	plan->checked_ns = clock_ns(CLOCK_REALTIME);

	int r = judge_all(&checker);
	path_map_free(&checker.vacated);
	use_check_free(&checker.uses);
	cursor_free(&checker.host);
	return r;
}

const struct change *conflict_subject(const struct step *step)
{
	return step->detail->unit ?: step->change;
}

const struct step *plan_next_conflict(const struct plan *plan, const struct step *previous)
{
	for (const struct step *step = previous ? previous + 1 : plan->steps;
	     step < plan->steps + plan->step_count; step++)
		if (step->conflict &&
		    (!previous || conflict_subject(step) != conflict_subject(previous)))
			return step;
	return NULL;
}

size_t plan_count_conflicts(const struct plan *plan)
{
	size_t count = 0;

	for (const struct step *step = NULL; (step = plan_next_conflict(plan, step));)
		count++;
	return count;
}

/* The step after the last one whose conflict is a part of this one's. */
static const struct step *end_of_conflict(const struct plan *plan, const struct step *step)
{
	return plan_next_conflict(plan, step) ?: plan->steps + plan->step_count;
}

const struct file_user *conflict_user(const struct plan *plan, const struct step *step)
{
	for (const struct step *end = end_of_conflict(plan, step); step < end; step++)
		if (step->conflict == CONFLICT_IN_USE && step->detail->user &&
		    step->detail->user->pid)
			return step->detail->user;
	return NULL;
}

/* Every change to a host file moves its ctime, which no program can set back. */
struct conflict_stamp conflict_stamp(const struct plan *plan, const struct step *step)
{
	struct conflict_stamp stamp;
	uint64_t present = 0, bytes = 0;
	unsigned found = 0;
	int64_t latest_ns = 0;

	for (const struct step *end = end_of_conflict(plan, step); step < end; step++) {
		if (!step->conflict)
			continue;
		found |= step->conflicts_found;
		present += (step->detail->host.mode != 0) + (step->detail->source.mode != 0);
		bytes += step->detail->host.size + step->detail->source.size;
		latest_ns = MAX(MAX(latest_ns, step->detail->host_work_ns),
				MAX(step->detail->host.ctime_ns, step->detail->source.ctime_ns));
	}
	(void)snprintf(stamp.text, sizeof(stamp.text), "%x-%" PRIu64 "-%" PRIu64 "-%" PRId64, found,
		       present, bytes, latest_ns);
	return stamp;
}

void plan_mark_conflicts(const struct plan *plan)
{
	for (size_t i = 0; i < plan->step_count; i++) {
		const struct step *step = &plan->steps[i];

		if (step->conflict)
			plan->changes->records[step->change->index]->conflict =
				conflict_describe(step->conflict);
	}
}
