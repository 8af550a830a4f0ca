/* The sequence of a transfer, which transfer.h describes. */
#include "base/path.h"
#include "git/format/stamp.h"
#include "git/transfer/transfer.h"

static void transfer_free(struct transfer *transfer)
{
	for (size_t i = 0; i < transfer->checkout_count; i++) {
		free(transfer->checkouts[i].prefix);
		buffer_free(&transfer->checkouts[i].index);
	}
	free(transfer->checkouts);
	free(transfer->tips);
	refs_free(&transfer->refs);
}

/* The fate of a step until a part of the transfer takes it up. */
static enum step_fate first_fate(const struct transfer *transfer, const struct change *record,
				 enum git_role role)
{
	/* A git that is still running in the session needs these. */
	if (role == GIT_TRANSIENT ||
	    (role == GIT_OBJECT && record->kind == CHANGE_ADDED && S_ISDIR(record->after.mode)))
		return FATE_KEEP;
	if (transfer_is_passing_worktree(transfer, record))
		return FATE_APPLY;
	if (role == GIT_WORKTREE && record->kind != CHANGE_NONE)
		return FATE_APPLY;
	return FATE_DROP;
}

/* Says whether any of them is a change. */
static bool take_over_steps(struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;
	struct step *root = plan_step_of(transfer->plan, repository->root);
	bool changed = false;

	if (root && repository->root->kind == CHANGE_NONE)
		root->fate = FATE_DROP;
	for (size_t i = 0; i < repository->count; i++) {
		const struct change *record = repository->records[i];
		struct step *step = plan_step_of(transfer->plan, record);
		enum git_role role = step ? repository_role(repository, record) : GIT_OTHER;

		if (role == GIT_OTHER)
			continue;
		step->fate = first_fate(transfer, record, role);
		changed |= record->kind != CHANGE_NONE;
	}
	return changed;
}

static bool is_essential(enum git_role role)
{
	return role == GIT_OBJECT || (git_role_is_state(role) && role != GIT_OPERATION);
}

static bool was_moved_from(const struct repository *repository, const struct change *record)
{
	const char *root = repository->root->path;

	if (!record->from || !path_is_within(record->from, root) || strcmp(record->from, root) == 0)
		return false;

	enum git_role role = git_role_of(record->from + strlen(root) + 1);
	return is_essential(role) && !(role == GIT_LOG && S_ISREG(record->after.mode));
}

static bool is_misshapen(const struct transfer *transfer, const struct change *record)
{
	const char *path = repository_path(transfer->repository, record);
	enum git_role role = git_role_of(path);
	size_t depth = 0;

	if (record->kind == CHANGE_NONE || record->after.mode == 0 || role == GIT_OTHER ||
	    role == GIT_TRANSIENT)
		return false;
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
		depth++;
	if (depth >= GIT_DEPTH_MAX)
		return true;
	if (!S_ISDIR(record->after.mode))
		return !S_ISREG(record->after.mode);
	return record->kind == CHANGE_RENAMED || role == GIT_HEAD || role == GIT_INDEX ||
	       role == GIT_PACKED_REFS;
}

/* Git makes no such changes, and what they would mean to it cannot be told from the records. */
static int refuse_misshapen(struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;
	const char *root = repository->root->path;

	for (size_t i = 0; i < transfer->plan->step_count; i++) {
		const struct change *record = transfer->plan->steps[i].change;

		if (was_moved_from(repository, record))
			return transfer_refuse(
				transfer, "move it back inside the session, or discard that change",
				"moving '%s' would break the repository", record->from);
		if (record != repository->root && path_is_within(record->path, root) &&
		    strcmp(record->path, root) != 0 && is_misshapen(transfer, record))
			return transfer_refuse_damaged(transfer,
						       repository_path(repository, record));
	}
	return 0;
}

static int publish_opaque(struct transfer *transfer, const struct change *record)
{
	struct step *step = transfer_step(transfer, record, GIT_OPAQUE);
	if (!step)
		return 0;

	int r = transfer_host_has_base(transfer, record);
	if (r == 0)
		return transfer_refuse(transfer, "commit only the files with --exclude .git",
				       "both sides changed '%s', which cannot be merged",
				       record->path);
	step->fate = FATE_APPLY;
	step->order = ORDER_OPAQUE;
	if (r < 0 || S_ISDIR(change_mode(record)))
		return r < 0 ? r : 0;
	return transfer_lock(transfer, "", repository_path(transfer->repository, record));
}

/* A worktree that the session removed goes, even though the host has refreshed its index. */
static int publish_removed_index(struct transfer *transfer, const struct change *record)
{
	const char *path = repository_path(transfer->repository, record);
	struct step *step = plan_step_of(transfer->plan, record);

	if (!step || record->kind != CHANGE_DELETED || git_role_of(path) != GIT_INDEX ||
	    !transfer_is_passing_worktree(transfer, record))
		return 0;

	scoped_free char *prefix = strndup(path, git_worktree_prefix(path));
	if (!prefix)
		return -ENOMEM;
	if (!repository_same_index(transfer->repository, prefix, VERSION_BASE, VERSION_HOST))
		return 0;
	return transfer_apply(transfer, step, ORDER_INDEX);
}

static int gather(struct transfer *transfer)
{
	int r = refuse_misshapen(transfer) ?: refs_load(transfer->repository, &transfer->refs);

	if (r == -EBADMSG)
		return transfer_refuse_damaged(transfer, "packed-refs");
	return r ?: branches_gather(transfer) ?: checkouts_gather(transfer) ?: logs_gather(transfer);
}

static int publish(struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;

	int r = objects_publish(transfer) ?: branches_publish(transfer) ?: logs_publish(transfer) ?: checkouts_publish(transfer);
	for (size_t i = 0; r == 0 && i < repository->count; i++)
		r = publish_opaque(transfer, repository->records[i])
			    ?: publish_removed_index(transfer, repository->records[i]);
	return r ?: transfer_lock(transfer, "", "packed-refs");
}

static int run_transfer(struct transfer *transfer)
{
	int r = gather(transfer) ?: objects_inspect(transfer);

	if (r < 0)
		return r;
	branches_decide(transfer);
	return checkouts_decide(transfer) ?: publish(transfer) ?: news_report(transfer);
}

/* So that a listing shows where the trouble is. */
static void mark_conflicts(const struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;

	for (size_t i = 0; i < repository->count; i++) {
		const struct change *record = repository->records[i];
		struct step *step = transfer_step(transfer, record, GIT_HEAD)
					    ?: transfer_step(transfer, record, GIT_INDEX)
					    ?: transfer_step(transfer, record, GIT_REF);

		if (step) {
			step->fate = FATE_APPLY;
			step->conflict = CONFLICT_REPOSITORY;
			step->checked = true;
		}
	}
}

/* The stamp comes first, so that the commit can tell that all that was read afterwards holds. */
static int register_repository(const struct transfer *transfer)
{
	const char *path = transfer->repository->root->path;
	struct git_stamp stamp;

	if (transfer->options->purpose != GIT_TO_COMMIT)
		return 0;
	return git_stamp_take(path, &stamp, transfer->err)
		       ?: plan_add_repository(transfer->plan, path, &stamp);
}

static bool has_changed_step(const struct transfer *transfer)
{
	for (size_t i = 0; i < transfer->repository->count; i++) {
		const struct change *record = transfer->repository->records[i];

		if (record->kind != CHANGE_NONE && plan_step_of(transfer->plan, record))
			return true;
	}
	return false;
}

static int adjust_repository(const struct repository *repository, void *context, struct error *err)
{
	scoped(transfer_free) struct transfer transfer = *(struct transfer *)context;
	struct error failure = { 0 };
	int r;

	transfer.repository = repository;
	transfer.err = &failure;
	if (repository->host_fd < 0 && !has_changed_step(&transfer))
		return 0;
	if (repository->host_fd < 0)
		r = register_repository(&transfer) ?: news_report_whole(&transfer);
	else if (take_over_steps(&transfer))
		r = register_repository(&transfer) ?: run_transfer(&transfer);
	else
		r = refuse_misshapen(&transfer);

	if (r != -ECANCELED)
		return r < 0 ? error_set(err, r, "read the git repository '%s': %m",
					 repository->root->path)
			     : 0;
	mark_conflicts(&transfer);
	if (transfer.report->refusal.code == 0)
		transfer.report->refusal = failure;
	return 0;
}

int git_adjust_plan(struct plan *plan, const struct git_options *options, struct git_report *report,
		    struct error *err)
{
	struct transfer start = {
		.options = options,
		.plan = plan,
		.report = report,
		.logs_complete = true,
		.has_new_objects = true,
	};

	return repositories_visit(plan->changes, adjust_repository, &start, err);
}
