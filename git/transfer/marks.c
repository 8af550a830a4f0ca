/* What the change list and a selection make of git's files. */
#include "base/path.h"
#include "git/format/host.h"
#include "git/transfer/git.h"
#include "git/transfer/repository.h"
#include "policy/route/route.h"

static bool index_was_only_refreshed(const struct repository *repository,
				     const struct change *record)
{
	const char *path = repository_path(repository, record);
	scoped_free char *prefix = strndup(path, git_worktree_prefix(path));

	return prefix && record->kind == CHANGE_MODIFIED &&
	       repository_same_index(repository, prefix, VERSION_BASE, VERSION_SESSION);
}

static bool has_no_effect(const struct repository *repository, const struct change *record)
{
	if (record->kind == CHANGE_RENAMED || !record_is_kept_directory(record->parent))
		return false;

	switch (repository_role(repository, record)) {
	case GIT_TRANSIENT:
	case GIT_SHARED_INDEX: /* what it holds counts as its index's */
		return S_ISREG(change_mode(record)) && record->kind != CHANGE_TYPE;
	case GIT_INDEX:
		return index_was_only_refreshed(repository, record);
	default:
		return false;
	}
}

/* Git LFS stores a file in order to compare it, which is let through where all else is refused. */
static bool is_left_by_reading(const struct repository *repository, const struct change *record)
{
	const struct policy *policy = repository->list->source.policy;

	return policy && record->kind == CHANGE_ADDED &&
	       path_is_within(repository_path(repository, record), "lfs") &&
	       policy_judge(policy, record->path).rule->key == KEY_SIBLING;
}

static const char *loss_of(const struct repository *repository)
{
	bool changed = false;

	if (repository->host_fd >= 0)
		return NULL;
	for (const struct change *above = repository->root->parent; above; above = above->parent)
		if (above->loss)
			return NULL;
	for (size_t i = 0; !changed && i < repository->count; i++)
		changed = repository->records[i]->kind != CHANGE_NONE &&
			  repository_is_core(repository, repository->records[i]);
	if (!changed || !git_host_is_repository(repository->root->path))
		return NULL;

	const struct change *head = repository_find(repository, "HEAD");
	return head && head->after.mode ? "replaced" : "deleted";
}

static void unmark(struct change *record)
{
	record->kind = CHANGE_NONE;
	record->differs = 0;
}

static int mark_repository(const struct repository *repository, maybe_unused void *context,
			   maybe_unused struct error *err)
{
	repository->root->loss = loss_of(repository);
	for (size_t i = 0; repository->host_fd >= 0 && i < repository->count; i++) {
		struct change *record = repository->records[i];

		if (record->kind != CHANGE_NONE &&
		    (has_no_effect(repository, record) || is_left_by_reading(repository, record)))
			unmark(record);
	}

	/* Git's maintenance outlives the command, and is ended with it. Its lock would never go. */
	struct change *lock = repository_find(repository, "objects/maintenance.lock");
	if (lock && lock->kind == CHANGE_ADDED)
		unmark(lock);
	return 0;
}

int git_mark_changes(struct change_list *list, struct error *err)
{
	return repositories_visit(list, mark_repository, NULL, err);
}

static int refuse_part(const struct change *taken, const struct change *left, struct error *err)
{
	error_because(err, "repository_part");
	return error_set(err, EINVAL, "'%s' cannot be taken without '%s'", taken->path, left->path);
}

/* The session may be holding its base for them. */
static bool leaves_files(const struct change_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct change *record = list->records[i];

		if (record->kind != CHANGE_NONE && !record->selected &&
		    record->place == PLACE_WORKSPACE && record->ignored_length == 0)
			return true;
	}
	return false;
}

static int check_repository(const struct repository *repository, maybe_unused void *context,
			    struct error *err)
{
	const struct change *taken = NULL, *left = NULL;

	for (size_t i = 0; i < repository->count; i++) {
		const struct change *record = repository->records[i];

		if (record->kind == CHANGE_NONE || !repository_is_core(repository, record))
			continue;
		if (!record->selected)
			left = record;
		else if (!S_ISDIR(change_mode(record)) || record->kind == CHANGE_RENAMED)
			taken = record;
	}
	if (taken && left)
		return refuse_part(taken, left, err);

	/* The unchanged ones are pins, which stay for as long as any change does. */
	bool whole =
		taken || (!left && repository->root->selected && !leaves_files(repository->list));
	if (repository->root->kind == CHANGE_NONE)
		repository->root->selected = whole;
	for (size_t i = 0; i < repository->count; i++) {
		struct change *record = repository->records[i];

		if (record->kind == CHANGE_NONE && repository_role(repository, record) != GIT_OTHER)
			record->selected = whole;
	}
	return 0;
}

int git_check_selection(struct change_list *list, struct error *err)
{
	return repositories_visit(list, check_repository, NULL, err);
}
