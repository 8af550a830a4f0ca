/*
 * A HEAD, its index and the branch that it names move together or not at all: an index left behind
 * by its HEAD would have the user's next commit revert the session's.
 */
#include "base/array.h"
#include "git/state/working_tree.h"
#include "git/transfer/transfer.h"

static const char *const operation_marks[][2] = {
	{ "rebase-merge", "rebase" }, { "rebase-apply", "rebase" },
	{ "MERGE_HEAD", "merge" },    { "CHERRY_PICK_HEAD", "cherry-pick" },
	{ "REVERT_HEAD", "revert" },  { "BISECT_START", "bisection" },
};

static bool is_in(const struct checkout *checkout, const char *path)
{
	size_t length = git_worktree_prefix(path);

	return length == strlen(checkout->prefix) && strncmp(path, checkout->prefix, length) == 0;
}

struct checkout *checkouts_find(const struct transfer *transfer, const char *path)
{
	for (size_t i = 0; i < transfer->checkout_count; i++)
		if (is_in(&transfer->checkouts[i], path))
			return &transfer->checkouts[i];
	return NULL;
}

static int find_tree(const struct transfer *transfer, struct checkout *checkout)
{
	const char *workspace = transfer->repository->list->source.workspace;

	if (!git_is_tree_of(transfer->repository->path, checkout->prefix, workspace))
		return git_find_tree(transfer->repository->path, checkout->prefix, &checkout->tree);
	checkout->tree = strdup(workspace);
	return checkout->tree ? 0 : -ENOMEM;
}

static int add_checkout(struct transfer *transfer, struct ref *head)
{
	scoped_buffer index = { 0 };

	if (array_reserve(transfer->checkouts, transfer->checkout_capacity,
			  transfer->checkout_count + 1) < 0)
		return -ENOMEM;

	struct checkout *checkout = &transfer->checkouts[transfer->checkout_count++];
	*checkout = (struct checkout){ strndup(head->name, git_worktree_prefix(head->name)),
				       .head = head };
	if (!checkout->prefix || buffer_printf(&index, "%sindex", checkout->prefix) < 0 ||
	    find_tree(transfer, checkout) < 0)
		return -ENOMEM;

	const struct change *record = repository_find(transfer->repository, index.data);
	checkout->staged = record && record->kind != CHANGE_NONE;
	return checkout->staged && head->value[VERSION_HOST] ? staged_load(transfer, checkout) : 0;
}

int checkouts_gather(struct transfer *transfer)
{
	int r = 0;

	for (struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next)
		if (ref_is_head(ref) && ref->value[VERSION_BASE] && ref->value[VERSION_SESSION])
			r = add_checkout(transfer, ref);
	return r;
}

static bool changed_in_session(const struct ref *ref)
{
	return ref && ref_is_changed(ref);
}

static bool is_touched(const struct transfer *transfer, const struct checkout *checkout)
{
	return checkout->staged || ref_is_changed(checkout->head) ||
	       changed_in_session(refs_target(&transfer->refs, checkout->head, VERSION_HOST));
}

/* A detached HEAD that was moved has not been switched: it is its own branch. */
static bool host_has_switched(const struct ref *head)
{
	return ref_differs(head, VERSION_HOST, VERSION_BASE) &&
	       ref_differs(head, VERSION_HOST, VERSION_SESSION) &&
	       (!head->value[VERSION_HOST] || ref_symbolic(head, VERSION_HOST) ||
		ref_symbolic(head, VERSION_BASE));
}

static const char *describe_head(const struct ref *head, enum version version)
{
	const char *branch = ref_symbolic(head, version);

	return branch ? ref_short_name(branch) : "a detached HEAD";
}

static int refuse_switched(struct transfer *transfer, const struct checkout *checkout)
{
	const struct ref *head = checkout->head;
	const char *root = transfer->repository->path;

	if (!head->value[VERSION_HOST])
		return transfer_refuse(transfer, "git_failed",
				       "the host has removed '%s/%s', in which the session worked",
				       root, checkout->prefix);
	if (!ref_symbolic(head, VERSION_BASE))
		return transfer_refuse(transfer, "base_lacking",
				       "the session started on no branch, at %s, and the host has "
				       "switched to %s in '%s'",
				       head->value[VERSION_BASE], describe_head(head, VERSION_HOST),
				       root);
	return transfer_refuse(
		transfer, "base_lacking", "the host has switched branch from %s to %s in '%s'",
		describe_head(head, VERSION_BASE), describe_head(head, VERSION_HOST), root);
}

/* A branch that the host has made since takes the work of the one that the session stayed on. */
static int retarget(struct transfer *transfer, struct checkout *checkout)
{
	struct ref *head = checkout->head;
	struct ref *old = refs_target(&transfer->refs, head, VERSION_BASE);
	const char *name = ref_symbolic(head, VERSION_HOST);

	if (!old || !name || ref_is_changed(head) || strcmp(name, old->name) == 0)
		return 0;

	struct ref *new = refs_add(&transfer->refs, name);
	if (!new || new->value[VERSION_BASE] || new->value[VERSION_SESSION])
		return new ? 0 : -ENOMEM;
	new->source = old;
	return ref_set(new, VERSION_BASE, old->value[VERSION_BASE])
		?: ref_set(new, VERSION_SESSION, old->value[VERSION_SESSION])
		?: ref_set(old, VERSION_SESSION, old->value[VERSION_BASE])
		?: ref_set(head, VERSION_BASE, head->value[VERSION_HOST])
		?: ref_set(head, VERSION_SESSION, head->value[VERSION_HOST]);
}

static int follow_host(struct transfer *transfer, struct checkout *checkout)
{
	const struct refs *refs = &transfer->refs;
	const struct ref *head = checkout->head;

	if (!host_has_switched(head) ||
	    !(is_touched(transfer, checkout) ||
	      changed_in_session(refs_target(refs, head, VERSION_BASE))))
		return 0;

	int r = git_contains(transfer_git(transfer), refs_resolve(refs, head, VERSION_HOST),
			     refs_resolve(refs, head, VERSION_BASE), transfer->err);
	if (r <= 0 || !head->value[VERSION_HOST])
		return r < 0 ? r : refuse_switched(transfer, checkout);
	return retarget(transfer, checkout);
}

int checkouts_follow_host(struct transfer *transfer)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < transfer->checkout_count; i++)
		r = follow_host(transfer, &transfer->checkouts[i]);
	return r;
}

/* Whether the session's HEAD would mean another commit on the host, or leave the host's. */
static bool head_clashes(const struct refs *refs, const struct ref *head)
{
	const struct ref *new = refs_target(refs, head, VERSION_SESSION);
	const struct ref *old = refs_target(refs, head, VERSION_BASE);

	if (new &&new->fate == REF_DIVERTED)
		return true;
	if (!ref_differs(head, VERSION_SESSION, VERSION_HOST) || !ref_is_changed(head))
		return false;
	if (new &&new->fate == REF_LEFT && ref_differs(new, VERSION_SESSION, VERSION_HOST))
		return true;
	if (ref_differs(head, VERSION_BASE, VERSION_HOST))
		return !head->descends;
	return old && ref_differs(old, VERSION_BASE, VERSION_HOST) &&
	       ref_differs(old, VERSION_SESSION, VERSION_HOST) && old->fate != REF_PUBLISHED;
}

/* Whether both sides are in the middle of a merge, a rebase or the like. 1, 0 or an errno. */
static int operations_clash(const struct transfer *transfer, const struct checkout *checkout)
{
	const struct repository *repository = transfer->repository;

	for (size_t i = 0; i < repository->count; i++) {
		const struct change *record = repository->records[i];

		if (!publish_step(transfer, record, GIT_OPERATION) ||
		    !is_in(checkout, repository_path(repository, record)))
			continue;

		int r = publish_host_has_base(transfer, record);
		if (r <= 0)
			return r < 0 ? r : 1;
	}
	return 0;
}

/* Whether the host has a file or ref of an operation's, which the session has not taken over. */
static bool host_has_mark(const struct transfer *transfer, const char *path)
{
	const struct change *file = repository_find(transfer->repository, path);
	const struct ref *ref = refs_find(&transfer->refs, path);
	struct fingerprint host;

	if (ref)
		return ref->value[VERSION_HOST] && !ref_is_changed(ref);
	return git_host_stat(transfer->repository->host_fd, path, &host) == 0 && host.mode &&
	       !(file && file->kind == CHANGE_DELETED);
}

/* The user would finish or abort it on another branch. */
static bool switches_under_operation(const struct transfer *transfer,
				     const struct checkout *checkout)
{
	const struct ref *head = checkout->head;
	char path[PATH_MAX];

	if (!ref_is_changed(head) ||
	    ref_values_equal(ref_symbolic(head, VERSION_SESSION), ref_symbolic(head, VERSION_HOST)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(operation_marks); i++) {
		(void)snprintf(path, sizeof(path), "%s%s", checkout->prefix, operation_marks[i][0]);
		if (host_has_mark(transfer, path))
			return true;
	}
	return false;
}

static bool rebase_lists(const struct transfer *transfer, const struct ref *head, const char *file,
			 const char *branch)
{
	scoped_buffer text = { 0 };
	char path[PATH_MAX], *rest = NULL;

	(void)snprintf(path, sizeof(path), "%.*s%s", (int)git_worktree_prefix(head->name),
		       head->name, file);
	if (!host_has_mark(transfer, path) ||
	    git_host_read(transfer->repository->host_fd, path, &text) < 0)
		return false;
	for (const char *line; (line = git_next_field(&text, &rest, '\n'));)
		if (strcmp(line, branch) == 0)
			return true;
	return false;
}

bool checkouts_host_rebases(const struct transfer *transfer, const char *branch)
{
	static const char *const files[] = { "rebase-merge/head-name", "rebase-merge/update-refs",
					     "rebase-apply/head-name" };

	for (const struct ref *head = transfer->refs.first; head; head = head->next)
		for (size_t i = 0; ref_is_head(head) && i < ARRAY_SIZE(files); i++)
			if (rebase_lists(transfer, head, files[i], branch))
				return true;
	return false;
}

static bool indexes_clash(const struct checkout *checkout)
{
	for (size_t i = 0; i < checkout->change_count; i++)
		if (staged_clashes(checkout, checkout->changes[i].path))
			return true;
	return false;
}

static void hold_branch(struct ref *branch)
{
	if (branch && branch->fate == REF_PUBLISHED)
		branch->fate = REF_DIVERTED;
	else if (branch && branch->fate == REF_DELETED)
		branch->fate = REF_LEFT;
}

/* Commits on no branch must not be lost. */
static void keep_as_host_has_it(const struct refs *refs, struct checkout *checkout)
{
	struct ref *head = checkout->head;

	checkout->stays = true;
	hold_branch(refs_target(refs, head, VERSION_HOST));
	for (struct ref *ref = refs->first; ref; ref = ref->next)
		if (ref_name_is_per_checkout(ref_local_name(ref)) && is_in(checkout, ref->name))
			ref->fate = REF_LEFT;
	if (ref_is_changed(head) && !ref_symbolic(head, VERSION_SESSION) &&
	    ref_differs(head, VERSION_SESSION, VERSION_HOST))
		head->fate = REF_DIVERTED;
}

/* Returns 1 if it has to stay as the host has it. */
static int judge_checkout(struct transfer *transfer, struct checkout *checkout)
{
	const struct ref *head = checkout->head;

	if (host_has_switched(head) || head_clashes(&transfer->refs, head) ||
	    indexes_clash(checkout) || switches_under_operation(transfer, checkout))
		return 1;
	return operations_clash(transfer, checkout)
		?: audit_checkout(transfer, checkout)
		?: checkout->is_unreviewed;
}

static int decide_checkout(struct transfer *transfer, struct checkout *checkout)
{
	struct ref *head = checkout->head;

	int r = judge_checkout(transfer, checkout);
	if (r > 0) {
		keep_as_host_has_it(&transfer->refs, checkout);
		return audit_other_branch(transfer, checkout);
	}
	if (r == 0 && ref_is_changed(head) && ref_differs(head, VERSION_SESSION, VERSION_HOST))
		head->fate = REF_PUBLISHED;
	return r;
}

int checkouts_decide(struct transfer *transfer)
{
	int r = 0;

	/* The worktrees that the host has added since, of which the session knows nothing. */
	for (const struct ref *ref = transfer->refs.first; ref; ref = ref->next)
		if (ref_is_head(ref) && !ref->value[VERSION_BASE])
			hold_branch(refs_target(&transfer->refs, ref, VERSION_HOST));

	/* A rebase cannot finish if its branch has moved, and puts it back if it is aborted. */
	for (struct ref *ref = transfer->refs.first; ref; ref = ref->next)
		if (ref->fate != REF_LEFT && ref->value[VERSION_HOST] &&
		    ref_is_under(ref, REF_BRANCHES) && checkouts_host_rebases(transfer, ref->name))
			hold_branch(ref);

	for (size_t i = 0; r == 0 && i < transfer->checkout_count; i++)
		r = transfer->checkouts[i].is_decided
			    ? 0
			    : decide_checkout(transfer, &transfer->checkouts[i]);
	return r;
}

const char *checkouts_unfinished(const struct transfer *transfer, const struct checkout *checkout)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(operation_marks); i++) {
		(void)snprintf(path, sizeof(path), "%s%s", checkout->prefix, operation_marks[i][0]);

		const struct change *file = repository_find(transfer->repository, path);
		const struct ref *ref = refs_find(&transfer->refs, path);
		if ((file && file->kind == CHANGE_ADDED) ||
		    (ref && ref_is_changed(ref) && ref->value[VERSION_SESSION]))
			return operation_marks[i][1];
	}
	return NULL;
}
