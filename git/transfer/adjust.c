/* The sequence of a transfer, which transfer.h describes. */
#include "base/path.h"
#include "base/relative.h"
#include "git/state/working_tree.h"
#include "git/transfer/transfer.h"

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
			return transfer_refuse(transfer, "git_moved",
					       "moving '%s' would break the repository",
					       record->from);
		if (record != repository->root && path_is_within(record->path, root) &&
		    strcmp(record->path, root) != 0 && is_misshapen(transfer, record))
			return transfer_refuse_damaged(transfer,
						       repository_path(repository, record));
	}
	return 0;
}

/* Says where the notes from `first` on apply, if that is a repository within the workspace's. */
static int place_notes(const struct transfer *transfer, size_t first)
{
	const char *workspace = transfer->repository->list->source.workspace;
	const char *tree = transfer->checkout_count > 0 ? transfer->checkouts[0].tree : NULL;
	struct git_report *report = transfer->report;

	if (!tree || !path_is_within(tree, workspace) || strcmp(tree, workspace) == 0)
		return 0;
	for (size_t i = first; i < report->note_count; i++) {
		char *placed;

		if (asprintf(&placed, "in %s: %s", path_beneath(tree, workspace),
			     report->notes[i]) < 0)
			return -ENOMEM;
		free(report->notes[i]);
		report->notes[i] = placed;
	}
	return 0;
}

/* GIT6, for the repository around this one. */
static int list_unreviewed_trees(const struct transfer *transfer)
{
	for (size_t i = 0; i < transfer->checkout_count; i++) {
		const struct checkout *checkout = &transfer->checkouts[i];
		const struct ref *branch =
			refs_target(&transfer->refs, checkout->head, VERSION_SESSION)
				?: checkout->head;

		if (checkout->tree && (checkout->is_unreviewed || branch->is_unreviewed) &&
		    !string_list_add(&transfer->report->unreviewed_trees, checkout->tree))
			return -ENOMEM;
	}
	return 0;
}

/* GIT3: a gitlink may name one of the commits that stay in the session. */
static int pass_over(struct transfer *transfer)
{
	scoped_free char *tree = NULL;

	if (repository_has_changes(transfer->repository, CHANGES_ANY) &&
	    (git_find_tree(transfer->repository->path, "", &tree) < 0 ||
	     (tree && !string_list_add(&transfer->report->unreviewed_trees, tree))))
		return -ENOMEM;
	return refuse_misshapen(transfer);
}

static int run_transfer(struct transfer *transfer)
{
	const size_t noted = transfer->report->note_count;

	int r = refuse_misshapen(transfer)
		?: transfer_open(transfer)
		?: checkouts_follow_host(transfer)
		?: objects_verify(transfer)
		?: branches_relate(transfer);
	if (r < 0)
		return r;

	branches_decide(transfer);
	r = audit_branches(transfer) ?: checkouts_decide(transfer) ?: list_unreviewed_trees(transfer) ?: apply_decisions(transfer);
	if (r == 0 && transfer->options->purpose == GIT_TO_COMMIT)
		r = publish_replica(transfer, PUBLISH_BY_STEPS);
	return r ?: publish_records(transfer) ?: news_report(transfer) ?: place_notes(transfer, noted);
}

/* So that a listing shows where the trouble is. */
static void mark_conflicts(const struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;

	for (size_t i = 0; i < repository->count; i++) {
		const struct change *record = repository->records[i];
		const enum git_role role = repository_role(repository, record);
		struct step *step = publish_step(transfer, record, role);

		if (step && (role == GIT_HEAD || role == GIT_INDEX || role == GIT_REF ||
			     role == GIT_REFTABLE)) {
			step->fate = FATE_APPLY;
			step->conflict = CONFLICT_REPOSITORY;
			step->checked = true;
		}
	}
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

/* A directory that goes with all that it holds can be named in its repository's stead. */
static bool is_named(const struct change *root)
{
	return root->named || (root->parent->named && root->parent->kind != CHANGE_NONE);
}

static int take_whole(struct transfer *transfer)
{
	const struct change *root = transfer->repository->root;
	const size_t reported = transfer->report->news_count;

	int r = publish_register(transfer) ?: news_report_whole(transfer);
	if (r < 0 || transfer->report->news_count == reported || is_named(root) ||
	    transfer->options->purpose != GIT_TO_COMMIT)
		return r;
	error_because(transfer->err, "repository_lost");
	return error_set(transfer->err, EPERM,
			 "the session has %s the repository '%s', with all its history; nothing "
			 "was committed",
			 root->loss, root->path);
}

static int adjust_repository(const struct repository *repository, void *context, struct error *err)
{
	scoped_transfer transfer = *(struct transfer *)context;
	struct error failure = { 0 };
	int r;

	transfer.repository = repository;
	transfer.err = &failure;
	if (repository->host_fd < 0)
		r = has_changed_step(&transfer) ? take_whole(&transfer) : 0;
	else if (take_over_steps(&transfer))
		r = publish_register(&transfer) ?: run_transfer(&transfer);
	else
		r = pass_over(&transfer);

	if (r == 0)
		return 0;
	if (repository->host_fd >= 0 || r != -EPERM)
		r = transfer_explain(&transfer, r);
	if (r != -ECANCELED && r != -EPROTO && r != -ENOPKG) {
		*err = failure;
		return r;
	}
	mark_conflicts(&transfer);
	if (transfer.report->refusal.code == 0)
		transfer.report->refusal = failure;
	return 0;
}

/* A repository that is moved away from its working tree is as good as lost. */
static int refuse_moved(const struct plan *plan, struct error *err)
{
	for (size_t i = 0; i < plan->step_count; i++) {
		const struct change *record = plan->steps[i].change;

		if (!record->from || record->named || plan->steps[i].fate == FATE_KEEP ||
		    strcmp(strrchr(record->from, '/'), "/.git") != 0 ||
		    !git_host_is_repository(record->from))
			continue;

		const struct change *successor = changes_find(plan->changes, record->from);
		if (successor && successor->loss)
			continue;
		error_because(err, "repository_lost");
		return error_set(
			err, EPERM,
			"the session has moved the repository '%s' to '%s'; nothing was committed",
			record->from, record->path);
	}
	return 0;
}

int git_adjust_plan(struct plan *plan, const struct git_options *options, struct git_report *report,
		    struct error *err)
{
	struct transfer start = { .options = options, .plan = plan, .report = report };

	if (options->purpose == GIT_TO_COMMIT && refuse_moved(plan, err) < 0)
		return error_result(err);
	if (base_report(plan, report, err) < 0 || settings_carry(plan, options, err) < 0)
		return error_result(err);

	int r = repositories_visit_backwards(plan->changes, adjust_repository, &start, err);
	for (size_t i = 0; i < report->news_count / 2; i++) {
		const struct git_news news = report->news[i];

		report->news[i] = report->news[report->news_count - 1 - i];
		report->news[report->news_count - 1 - i] = news;
	}
	return r;
}
