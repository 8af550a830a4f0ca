#include "journal/commit/plan/conflict.h"

#include <string.h>

#include "journal/commit/host/spans.h"
#include "journal/commit/plan/checker.h"
#include "policy/route/route.h"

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

bool is_host_work(const struct checker *checker, int64_t time_ns, int64_t since_ns)
{
	return time_ns > since_ns && !spans_hold(&checker->plan->spans, time_ns);
}

int checker_read_node(const struct checker *checker, uint64_t id, struct node_row *ret)
{
	const struct change_source *source = &checker->changes->source;

	return store_get_node(source->store, source->revision, id, ret);
}

int set_conflict(struct step *step, enum conflict conflict, const char *path)
{
	/* Nothing resolves CONFLICT_OFF_LIMITS, so it must not hide behind one that can be. */
	if (step->conflict == CONFLICT_OFF_LIMITS ||
	    (step->conflict && conflict != CONFLICT_OFF_LIMITS))
		return 0;
	step->conflict = conflict;
	free(step->conflict_path);
	step->conflict_path = path ? strdup(path) : NULL;
	return path && !step->conflict_path ? -ENOMEM : 0;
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

/* Whether the session's side can be put in place without what the host no longer has. */
static bool can_override(const struct step *step)
{
	const struct change *change = step->change;
	const struct change_side *after = &change->after;

	if (step->conflict == CONFLICT_OFF_LIMITS || step->mixes_trees)
		return false;
	if (step->conflict == CONFLICT_PARENT && step->conflict_path)
		return false; /* a symlink or a file is in the directory's place */
	if (S_ISDIR(after->mode))
		return change->kind != CHANGE_RENAMED || S_ISDIR(step->source.mode);
	return after->mode == 0 || after->stored || step->keeps_content ||
	       (step->source.mode & S_IFMT) == (after->mode & S_IFMT);
}

static void clear_conflict(struct step *step)
{
	step->conflict = CONFLICT_NONE;
	free(take_ptr(step->conflict_path));
}

static void take_session(struct step *step)
{
	if (!can_override(step))
		return;
	clear_conflict(step);
	step->overrides = true;
	step->has_markers = false;
	if (step->content_kind == CONTENT_MERGED)
		step->content_kind = CONTENT_SESSION;
}

/* A directory that was made again agrees with the host once it shows the host's names. */
static void take_host(struct step *step)
{
	const bool remade = change_is_remade(step->change) && S_ISDIR(step->host.mode);

	step->fate = remade ? FATE_AGREE : FATE_DROP;
	step->gave_way = !remade;
	clear_conflict(step);
}

/* What needs a change that gave way to the host gives way too. */
static void drop_dependents(const struct plan *plan, bool *dropped)
{
	const struct change_list *changes = plan->changes;

	for (bool again = true; again;) {
		again = false;
		for (size_t i = 0; i < changes->prerequisite_count; i++) {
			const struct prerequisite *need = &changes->prerequisites[i];
			struct step *step = plan_step_of(plan, need->change);

			if (!step || (step->fate != FATE_APPLY && step->fate != FATE_AGREE) ||
			    !dropped[need->needed->index])
				continue;
			step->fate = FATE_DROP;
			step->gave_way = true;
			dropped[need->change->index] = again = true;
		}
	}
}

static int resolve(struct plan *plan, enum resolution resolution)
{
	scoped_free bool *dropped = calloc(plan->changes->count + 1, sizeof(bool));

	if (!dropped)
		return -ENOMEM;
	for (size_t i = 0; i < plan->step_count; i++) {
		struct step *step = &plan->steps[i];

		if (!step->conflict || step->conflict == CONFLICT_REPOSITORY)
			continue;
		if (resolution == RESOLVE_SESSION) {
			take_session(step);
		} else if (resolution == RESOLVE_HOST) {
			take_host(step);
			dropped[step->change->index] = step->fate == FATE_DROP;
		}
	}
	if (resolution == RESOLVE_HOST)
		drop_dependents(plan, dropped);
	return 0;
}

/* The daemon lets a directory be renamed whatever rules lie beneath its new name. */
static int judge_route(const struct checker *checker, struct step *step)
{
	const struct change *change = step->change;

	if (step->fate != FATE_APPLY || change->kind == CHANGE_NONE)
		return 0;
	if (is_off_limits(checker->changes, change->path) ||
	    (change->host_path != change->path &&
	     is_off_limits(checker->changes, change->host_path)))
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
	if (r == 0)
		r = resolve(plan, checker->options->resolution);
	return r < 0 ? error_set(err, r, "compare ignored files with the host: %m") : 0;
}

int plan_check(struct plan *plan, const struct check_options *options, struct error *err)
{
	struct checker checker = { plan, plan->changes, options, HOST_CURSOR, .err = err };
	int r = judge_all(&checker);

	path_map_free(&checker.vacated);
	cursor_free(&checker.host);
	return r;
}

const struct change *conflict_subject(const struct step *step)
{
	const struct change *change = step->change;

	while (step->conflict == CONFLICT_IGNORED_TREE && change->parent->ignored_length > 0)
		change = change->parent;
	return change;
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

void plan_mark_conflicts(const struct plan *plan)
{
	for (size_t i = 0; i < plan->step_count; i++) {
		const struct step *step = &plan->steps[i];

		if (step->conflict)
			plan->changes->records[step->change->index]->conflict =
				conflict_describe(step->conflict);
	}
}
