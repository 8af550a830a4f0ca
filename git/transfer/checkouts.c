/*
 * A HEAD, its index and the branch that it names move together or not at all: an index left behind
 * by its HEAD would have the user's next commit revert the session's.
 */
#include "base/array.h"
#include "git/transfer/index_merge.h"
#include "git/transfer/transfer.h"

static bool is_in(const struct checkout *checkout, const char *path)
{
	size_t length = git_worktree_prefix(path);

	return length == strlen(checkout->prefix) && strncmp(path, checkout->prefix, length) == 0;
}

static struct checkout *find_checkout(const struct transfer *transfer, const char *path)
{
	for (size_t i = 0; i < transfer->checkout_count; i++)
		if (is_in(&transfer->checkouts[i], path))
			return &transfer->checkouts[i];
	return NULL;
}

bool checkouts_stays(const struct transfer *transfer, const char *path)
{
	const struct checkout *checkout = find_checkout(transfer, path);

	return !checkout || checkout->stays;
}

static int add_checkout(struct transfer *transfer, struct ref *head)
{
	if (array_reserve(transfer->checkouts, transfer->checkout_capacity,
			  transfer->checkout_count + 1) < 0)
		return -ENOMEM;

	char *prefix = strndup(head->name, git_worktree_prefix(head->name));
	if (!prefix)
		return -ENOMEM;
	transfer->checkouts[transfer->checkout_count++] = (struct checkout){ prefix, head };
	return 0;
}

static int gather_index(struct transfer *transfer, const char *path)
{
	scoped_free char *prefix = strndup(path, git_worktree_prefix(path));
	scoped_index index = { 0 };

	int r = prefix ? repository_load_index(transfer->repository, VERSION_SESSION, prefix,
					       &index)
		       : -ENOMEM;
	if (r == -EBADMSG || r == -EFBIG || (r == 0 && !index_is_intact(&index)))
		return transfer_refuse_damaged(transfer, path);

	for (size_t i = 0; r == 0 && i < index.count; i++) {
		const struct index_entry *entry = &index.entries[i];

		if (entry->mode != INDEX_MODE_SUBMODULE)
			r = transfer_add_tip(transfer,
					     &(struct tip){ TIP_STAGED, index_oid(&index, entry) });
	}
	return r;
}

int checkouts_gather(struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;
	int r = 0;

	for (struct ref *ref = transfer->refs.table; r == 0 && ref; ref = ref->hh.next) {
		const struct change *record = repository_find(repository, ref->name);

		if (ref_is_head(ref) && ref->value[VERSION_BASE] &&
		    !(record && transfer_is_passing_worktree(transfer, record)))
			r = add_checkout(transfer, ref);
	}
	for (size_t i = 0; r == 0 && i < repository->count; i++) {
		const struct change *record = repository->records[i];
		const char *path = repository_path(repository, record);

		if (record->kind == CHANGE_NONE || git_role_of(path) != GIT_INDEX)
			continue;

		struct checkout *checkout = find_checkout(transfer, path);
		if (checkout)
			checkout->staged = true;
		if (transfer->options->purpose == GIT_TO_COMMIT)
			r = gather_index(transfer, path);
	}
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

/* As when CI checks out, on no branch, the very commit that the user's branch is at. */
static bool host_is_where_session_started(const struct refs *refs, const struct ref *head)
{
	const struct ref *branch = refs_target(refs, head, VERSION_HOST);

	return branch && ref_values_equal(branch->value[VERSION_HOST], head->value[VERSION_BASE]);
}

static int refuse_if_switched(struct transfer *transfer, const struct checkout *checkout)
{
	const struct ref *head = checkout->head;
	const char *root = transfer->repository->root->path;

	if (!host_has_switched(head) || host_is_where_session_started(&transfer->refs, head) ||
	    !(is_touched(transfer, checkout) ||
	      changed_in_session(refs_target(&transfer->refs, head, VERSION_BASE))))
		return 0;
	if (!head->value[VERSION_HOST])
		return transfer_refuse(transfer, "commit only the files with --exclude .git",
				       "the host has removed '%s/%s', in which the session worked",
				       root, checkout->prefix);
	if (!ref_symbolic(head, VERSION_BASE))
		return transfer_refuse(
			transfer,
			"go there with 'git switch --detach' and commit again, or commit only the "
			"files with --exclude .git",
			"the session started on no branch, at %s, and the host has switched to %s "
			"in '%s'",
			head->value[VERSION_BASE], describe_head(head, VERSION_HOST), root);
	return transfer_refuse(
		transfer,
		"switch back on the host and commit again, or commit only the files with "
		"--exclude .git",
		"the host has switched branch from %s to %s in '%s'",
		describe_head(head, VERSION_BASE), describe_head(head, VERSION_HOST), root);
}

/* Whether the session's HEAD would mean another commit on the host, or lead away from the host's.
 */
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

		if (!transfer_step(transfer, record, GIT_OPERATION) ||
		    !is_in(checkout, repository_path(repository, record)))
			continue;

		int r = transfer_host_has_base(transfer, record);
		if (r <= 0)
			return r < 0 ? r : 1;
	}
	return 0;
}

/* Fills the checkout's `index`. Returns 1 if the two sides cannot be joined. */
static int join_indexes(const struct transfer *transfer, struct checkout *checkout)
{
	const struct repository *repository = transfer->repository;
	scoped_index base = { 0 };
	scoped_index host = { 0 };
	scoped_index session = { 0 };

	int r = repository_load_index(repository, VERSION_BASE, checkout->prefix, &base)
		?: repository_load_index(repository, VERSION_HOST, checkout->prefix, &host)
		?: repository_load_index(repository, VERSION_SESSION, checkout->prefix, &session);
	if (r < 0)
		return r == -EBADMSG || r == -ESTALE ? 1 : r;
	if (index_same(&host, &session))
		return 0;
	if (session.hash_size == 0)
		session.hash_size =
			host.hash_size; /* it was deleted, and git takes that as empty */

	if (!index_same(&host, &base))
		r = index_merge(&base, &host, &session, &checkout->index);
	else if (session.split || session.file.size == 0)
		r = index_format(&session, &checkout->index);
	else
		r = buffer_add(&checkout->index, session.file.data, session.file.size);
	return r == -EEXIST ? 1 : r;
}

/* For a HEAD whose index stays as the host has it. */
static void hold_branch(const struct refs *refs, const struct ref *head)
{
	struct ref *branch = refs_target(refs, head, VERSION_HOST);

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
	hold_branch(refs, head);
	if (ref_is_changed(head) && head->value[VERSION_SESSION] &&
	    !ref_symbolic(head, VERSION_SESSION) &&
	    ref_differs(head, VERSION_SESSION, VERSION_HOST))
		head->fate = REF_DIVERTED;
}

static int decide_checkout(struct transfer *transfer, struct checkout *checkout)
{
	struct ref *head = checkout->head;

	int r = refuse_if_switched(transfer, checkout);
	if (r < 0)
		return r;
	if (!head->value[VERSION_SESSION] || host_has_switched(head) ||
	    head_clashes(&transfer->refs, head))
		r = 1;
	if (r == 0)
		r = operations_clash(transfer, checkout);
	if (r == 0 && checkout->staged)
		r = join_indexes(transfer, checkout);
	if (r < 0)
		return r;

	if (r > 0)
		keep_as_host_has_it(&transfer->refs, checkout);
	else if (ref_is_changed(head) && ref_differs(head, VERSION_SESSION, VERSION_HOST))
		head->fate = REF_PUBLISHED;
	return 0;
}

int checkouts_decide(struct transfer *transfer)
{
	int r = 0;

	/* The worktrees that the host has added since, of which the session knows nothing. */
	for (const struct ref *ref = transfer->refs.table; ref; ref = ref->hh.next)
		if (ref_is_head(ref) && !ref->value[VERSION_BASE])
			hold_branch(&transfer->refs, ref);

	for (size_t i = 0; r == 0 && i < transfer->checkout_count; i++)
		r = decide_checkout(transfer, &transfer->checkouts[i]);
	return r;
}

static int publish_index(struct transfer *transfer, const struct checkout *checkout)
{
	scoped_buffer path = { 0 };

	if (transfer_lock(transfer, checkout->prefix, "index") < 0 ||
	    transfer_lock(transfer, checkout->prefix, "HEAD") < 0 ||
	    buffer_printf(&path, "%sindex", checkout->prefix) < 0)
		return -ENOMEM;
	if (checkout->index.size == 0)
		return 0;
	return transfer_write(transfer, path.data, &checkout->index, ORDER_INDEX);
}

/* Notes never stop a commit: where the host has written its own, that stays. */
static int publish_beside_index(struct transfer *transfer, const struct change *record)
{
	struct step *operation = transfer_step(transfer, record, GIT_OPERATION);
	struct step *note = transfer_step(transfer, record, GIT_NOTE);

	if (!(operation || note) ||
	    checkouts_stays(transfer, repository_path(transfer->repository, record)))
		return 0;
	if (operation) {
		operation->fate = FATE_APPLY;
		operation->order = ORDER_INDEX;
		return 0;
	}

	int r = transfer_host_has_base(transfer, record);
	if (r <= 0 || !S_ISREG(change_mode(record)) || record->kind == CHANGE_RENAMED)
		return r < 0 ? r : 0;
	return transfer_apply(transfer, note, ORDER_INDEX);
}

int checkouts_publish(struct transfer *transfer)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < transfer->checkout_count; i++) {
		const struct checkout *checkout = &transfer->checkouts[i];

		if (!checkout->stays && is_touched(transfer, checkout))
			r = publish_index(transfer, checkout);
	}
	for (size_t i = 0; r == 0 && i < transfer->repository->count; i++)
		r = publish_beside_index(transfer, transfer->repository->records[i]);
	return r;
}
