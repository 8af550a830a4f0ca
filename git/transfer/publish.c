/* Turning the host's replica, and what it cannot stand for, into steps and files of the plan. */
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "git/format/stamp.h"
#include "git/transfer/transfer.h"

struct step *publish_step(const struct transfer *transfer, const struct change *record,
			  enum git_role role)
{
	if (!transfer->plan || record->kind == CHANGE_NONE ||
	    repository_role(transfer->repository, record) != role ||
	    transfer_is_passing_worktree(transfer, record))
		return NULL;
	return plan_step_of(transfer->plan, record);
}

static int stat_record(const struct transfer *transfer, const struct change *record,
		       struct fingerprint *ret)
{
	const struct repository *repository = transfer->repository;

	return git_host_stat(repository->host_fd, repository_path(repository, record), ret);
}

int publish_host_has_base(const struct transfer *transfer, const struct change *record)
{
	struct fingerprint host;

	int r = stat_record(transfer, record, &host);
	if (r < 0)
		return r;
	if (record->before->mode == 0 || record->kind == CHANGE_RENAMED)
		return host.mode == 0;
	if (S_ISDIR(record->before->mode))
		return S_ISDIR(host.mode);
	return fingerprint_same_content(&host, &record->before->base);
}

static int apply_step(struct transfer *transfer, struct step *step, int order)
{
	struct fingerprint host;

	int r = stat_record(transfer, step->change, &host);
	if (r < 0)
		return r;
	step->fate = FATE_APPLY;
	step->order = order;
	plan_trust(step, &host);
	return 0;
}

/* Whether the host has the record's directory or, from now on, is going to. 1, 0 or an errno. */
static int provide_directory(struct transfer *transfer, const struct change *record, int order)
{
	struct step *step = plan_step_of(transfer->plan, record);
	bool made = step && record->before->node != record->after.node;
	struct fingerprint host;

	if (record == transfer->repository->root ||
	    (made && (step->fate == FATE_APPLY || step->fate == FATE_AGREE)))
		return 1;

	int r = stat_record(transfer, record, &host);
	if (r < 0 || !made)
		return r < 0 ? r : S_ISDIR(host.mode);
	if (host.mode ? !S_ISDIR(host.mode) : change_is_remade(record))
		return 0;

	r = provide_directory(transfer, record->parent, order);
	if (r <= 0)
		return r;
	step->fate = host.mode ? FATE_AGREE : FATE_APPLY;
	step->order = order;
	plan_trust(step, &host);
	return 1;
}

static int locate(const struct transfer *transfer, const char *path, struct buffer *whole)
{
	return buffer_printf(whole, "%s/%s", transfer->repository->path, path);
}

static int write_by_step(struct transfer *transfer, struct step *step, const struct buffer *content,
			 int order)
{
	scoped_buffer own = { 0 };

	int r = repository_read_record(transfer->repository, VERSION_SESSION, step->change, &own);
	if (r == 0 && (own.size != content->size ||
		       (own.size > 0 && memcmp(own.data, content->data, own.size) != 0)))
		r = plan_replace_content(step, CONTENT_MERGED, content->data, content->size);
	return r < 0 ? r : apply_step(transfer, step, order);
}

static int remove_if_directory(const struct tree_entry *entry, void *plan)
{
	const struct fingerprint host = fingerprint_of(&entry->st);

	return S_ISDIR(host.mode) ? plan_remove_file(plan, entry->path, &host, 0) : 0;
}

/*
 * The session's own step is used where there is one, for then a session that has changed the file
 * again meanwhile gets what was published as its base. Tables make sense only all together.
 */
static struct step *find_own_step(const struct transfer *transfer, const struct change *record)
{
	if (!record || transfer->publishing == PUBLISH_AS_FILES ||
	    repository_role(transfer->repository, record) == GIT_REFTABLE)
		return NULL;
	return plan_step_of(transfer->plan, record);
}

static int write_file(struct transfer *transfer, const char *path, const struct buffer *content,
		      int order)
{
	const struct change *record = repository_find(transfer->repository, path);
	struct step *step = find_own_step(transfer, record);
	scoped_buffer whole = { 0 };
	struct fingerprint host;

	int r = locate(transfer, path, &whole)
			?: git_host_stat(transfer->repository->host_fd, path, &host);
	if (r == 0 && S_ISDIR(host.mode)) /* left by refs that are gone, or are going */
		r = tree_walk(AT_FDCWD, whole.data, remove_if_directory, transfer->plan);
	if (r < 0)
		return r;

	if (step && S_ISREG(record->after.mode) && record->kind != CHANGE_NONE &&
	    record->kind != CHANGE_RENAMED &&
	    (!S_ISDIR(host.mode) || record->kind == CHANGE_TYPE)) {
		r = provide_directory(transfer, record->parent, order);
		if (r != 0)
			return r < 0 ? r : write_by_step(transfer, step, content, order);
	}
	return plan_add_file(transfer->plan, whole.data, content->data, content->size, &host,
			     order);
}

static int remove_file(struct transfer *transfer, const char *path, int order)
{
	const struct change *record = repository_find(transfer->repository, path);
	struct step *step = find_own_step(transfer, record);
	scoped_buffer whole = { 0 };
	struct fingerprint host;

	int r = git_host_stat(transfer->repository->host_fd, path, &host);
	if (r < 0 || !S_ISREG(host.mode))
		return r;
	if (step && S_ISREG(record->before->mode) &&
	    (record->kind == CHANGE_DELETED ||
	     (record->kind == CHANGE_TYPE && S_ISDIR(record->after.mode))))
		return apply_step(transfer, step, order);
	if (locate(transfer, path, &whole) < 0)
		return -ENOMEM;
	return plan_remove_file(transfer->plan, whole.data, &host, order);
}

static int lock_file(struct transfer *transfer, const char *prefix, const char *name)
{
	scoped_buffer path = { 0 };

	if (locate(transfer, prefix, &path) < 0 ||
	    buffer_printf(&path, "%s" GIT_LOCK_SUFFIX, name) < 0)
		return -ENOMEM;
	return plan_add_lock(transfer->plan, path.data);
}

/* The stamp comes first, so that the commit can tell that all that was read afterwards holds. */
int publish_register(struct transfer *transfer)
{
	const char *path = transfer->repository->path;
	struct git_stamp stamp;

	if (transfer->options->purpose != GIT_TO_COMMIT)
		return 0;
	return git_stamp_take(path, &stamp, transfer->err)
		       ?: plan_add_repository(transfer->plan, path, &stamp);
}

static enum order order_of(const char *path, enum git_role role)
{
	switch (role) {
	case GIT_LOG:
		return ORDER_LOGS;
	case GIT_PACKED_REFS:
		return ORDER_PACKED_REFS;
	case GIT_REF:
		return ORDER_REFS;
	case GIT_REFTABLE:
		return ends_with(path, ".list") ? ORDER_REFS : ORDER_TABLES;
	case GIT_HEAD:
		return ORDER_HEAD;
	case GIT_INDEX:
		return ORDER_INDEX;
	default:
		return ends_with(path, ".idx") ? ORDER_PACK_INDEXES : ORDER_OBJECTS;
	}
}

static int add_object(struct transfer *transfer, const char *path, int fd)
{
	scoped_buffer whole = { 0 };
	struct fingerprint host;

	int r = locate(transfer, path, &whole)
			?: git_host_stat(transfer->repository->host_fd, path, &host);
	if (r < 0 || host.mode != 0)
		return r;
	return plan_add_copy(transfer->plan, whole.data, fd, &host, order_of(path, GIT_OBJECT));
}

/* Git may have rewritten an index only to read it, or a HEAD only to put it back. */
static int is_news(const struct transfer *transfer, const char *path, const struct buffer *content)
{
	const struct checkout *checkout = checkouts_find(transfer, path);
	const enum git_role role = git_role_of(path);
	scoped_buffer host = { 0 };

	if (role == GIT_INDEX)
		return checkout && checkout->index_written;

	int r = git_host_read(transfer->repository->host_fd, path, &host);
	return r == -ENOENT ? 1 : r ?: !buffer_equal(&host, content);
}

static int publish_file(const char *path, int fd, void *context)
{
	struct transfer *transfer = context;
	const enum git_role role = git_role_of(path);
	const enum order order = order_of(path, role);
	scoped_buffer content = { 0 };

	if (role == GIT_OBJECT)
		return add_object(transfer, path, fd);
	if (fd < 0 && role == GIT_SHARED_INDEX)
		return 0;

	int r = fd < 0 ? 1 : io_read_all(fd, GIT_FILE_BYTES_MAX, &content) ?: is_news(transfer, path, &content);
	if (r <= 0)
		return r;
	if ((order == ORDER_REFS || role == GIT_SHALLOW) && lock_file(transfer, "", path) < 0)
		return -ENOMEM;
	return fd < 0 ? remove_file(transfer, path, order)
		      : write_file(transfer, path, &content, order);
}

int publish_replica(struct transfer *transfer, enum publishing how)
{
	transfer->publishing = how;
	return replica_visit_changes(&transfer->replicas[VERSION_HOST], publish_file, transfer)
		       ?: lock_file(transfer, "", "packed-refs");
}

/* Notes never stop a commit: where the host has written its own, that stays. */
static int publish_beside_index(struct transfer *transfer, const struct change *record)
{
	const struct checkout *checkout =
		checkouts_find(transfer, repository_path(transfer->repository, record));
	struct step *operation = publish_step(transfer, record, GIT_OPERATION);
	struct step *note = publish_step(transfer, record, GIT_NOTE);

	if (!(operation || note) || !checkout || checkout->stays)
		return 0;
	if (operation) {
		operation->fate = FATE_APPLY;
		operation->order = ORDER_INDEX;
		return 0;
	}

	int r = publish_host_has_base(transfer, record);
	if (r <= 0 || !S_ISREG(change_mode(record)) || record->kind == CHANGE_RENAMED)
		return MIN(r, 0);
	return apply_step(transfer, note, ORDER_INDEX);
}

/* A worktree that the session removed goes, even though the host has refreshed its index. */
static int publish_removed_index(struct transfer *transfer, const struct change *record)
{
	const char *path = repository_path(transfer->repository, record);
	struct step *step = plan_step_of(transfer->plan, record);

	if (!step || record->kind != CHANGE_DELETED ||
	    !transfer_is_passing_worktree(transfer, record))
		return 0;

	scoped_free char *prefix = strndup(path, git_worktree_prefix(path));
	if (!prefix)
		return -ENOMEM;
	if (!repository_same_index(transfer->repository, prefix, VERSION_BASE, VERSION_HOST))
		return 0;
	return apply_step(transfer, step, ORDER_INDEX);
}

/* GIT2: what the host has stays as it is. */
static int publish_object_file(struct transfer *transfer, const struct change *record)
{
	struct step *step = publish_step(transfer, record, GIT_OBJECT_FILE);
	struct fingerprint host;

	if (!step || record->kind != CHANGE_ADDED || !S_ISREG(record->after.mode))
		return 0;
	int r = stat_record(transfer, record, &host);
	if (r < 0 || host.mode != 0)
		return r;
	r = provide_directory(transfer, record->parent, ORDER_OBJECTS);
	if (r != 0)
		return r < 0 ? r : apply_step(transfer, step, ORDER_OBJECTS);

	/* The host has pruned the directory. */
	step->fate = FATE_APPLY;
	step->order = ORDER_OBJECTS;
	return plan_redirect(step, record->path, &host);
}

int publish_large_files(struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;
	int r = 0;

	for (size_t i = 0; r == 0 && i < repository->count; i++)
		if (path_is_within(repository_path(repository, repository->records[i]), "lfs"))
			r = publish_object_file(transfer, repository->records[i]);
	return r;
}

static int publish_record(struct transfer *transfer, const struct change *record)
{
	const enum git_role role = repository_role(transfer->repository, record);

	/* A git that is still running in the session may be about to put an object there. */
	if ((role == GIT_OBJECT || role == GIT_OBJECT_FILE) && S_ISDIR(record->after.mode)) {
		int r = provide_directory(transfer, record, ORDER_OBJECTS);
		return MIN(r, 0);
	}
	if (role == GIT_OBJECT_FILE)
		return publish_object_file(transfer, record);
	if (role == GIT_INDEX)
		return publish_removed_index(transfer, record);
	return publish_beside_index(transfer, record);
}

int publish_records(struct transfer *transfer)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < transfer->checkout_count; i++) {
		const struct checkout *checkout = &transfer->checkouts[i];

		if (!checkout->stays)
			r = lock_file(transfer, checkout->prefix, "index")
				    ?: lock_file(transfer, checkout->prefix, "HEAD");
	}
	for (size_t i = 0; r == 0 && i < transfer->repository->count; i++)
		r = publish_record(transfer, transfer->repository->records[i]);
	return r;
}
