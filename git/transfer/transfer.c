#include "git/transfer/transfer.h"

#include <fcntl.h>
#include <stdarg.h>

#include "base/array.h"
#include "base/tree.h"
#include "git/format/host.h"

int transfer_refuse_damaged(struct transfer *transfer, const char *path)
{
	return transfer_refuse(transfer,
			       "repair it inside the session, where 'git fsck' helps, or leave the "
			       "repository out with --exclude .git",
			       "the session's '%s/%s' is damaged", transfer->repository->root->path,
			       path);
}

bool transfer_is_passing_worktree(const struct transfer *transfer, const struct change *record)
{
	const struct change *root = transfer->repository->root;

	if (record->parent == root)
		return false;
	while (record->parent->parent != root)
		record = record->parent;
	return repository_role(transfer->repository, record) == GIT_WORKTREE &&
	       !record_is_kept_directory(record);
}

struct step *transfer_step(const struct transfer *transfer, const struct change *record,
			   enum git_role role)
{
	if (record->kind == CHANGE_NONE || repository_role(transfer->repository, record) != role ||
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

int transfer_host_has_base(const struct transfer *transfer, const struct change *record)
{
	struct fingerprint host;

	int r = stat_record(transfer, record, &host);
	if (r < 0)
		return r;
	if (record->before.mode == 0 || record->kind == CHANGE_RENAMED)
		return host.mode == 0;
	if (S_ISDIR(record->before.mode))
		return S_ISDIR(host.mode);
	return fingerprint_same_content(&host, &record->before.base);
}

int transfer_apply(struct transfer *transfer, struct step *step, int order)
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

int transfer_provide_directory(struct transfer *transfer, const struct change *record, int order)
{
	struct step *step = plan_step_of(transfer->plan, record);
	bool made = step && record->before.node != record->after.node;
	struct fingerprint host;

	if (record == transfer->repository->root ||
	    (made && (step->fate == FATE_APPLY || step->fate == FATE_AGREE)))
		return 1;

	int r = stat_record(transfer, record, &host);
	if (r < 0 || !made)
		return r < 0 ? r : S_ISDIR(host.mode);
	if (host.mode ? !S_ISDIR(host.mode) : change_is_remade(record))
		return 0;

	r = transfer_provide_directory(transfer, record->parent, order);
	if (r <= 0)
		return r;
	step->fate = host.mode ? FATE_AGREE : FATE_APPLY;
	step->order = order;
	plan_trust(step, &host);
	return 1;
}

int transfer_locate(const struct transfer *transfer, const char *path, struct buffer *whole)
{
	return buffer_printf(whole, "%s/%s", transfer->repository->root->path, path);
}

static int write_by_step(struct transfer *transfer, struct step *step, const struct buffer *content,
			 int order)
{
	scoped_buffer own = { 0 };

	int r = repository_read_record(transfer->repository, VERSION_SESSION, step->change, &own);
	if (r == 0 && (own.size != content->size ||
		       (own.size > 0 && memcmp(own.data, content->data, own.size) != 0)))
		r = plan_replace_content(step, CONTENT_MERGED, content->data, content->size);
	return r < 0 ? r : transfer_apply(transfer, step, order);
}

static int remove_if_directory(const struct tree_entry *entry, void *plan)
{
	const struct fingerprint host = fingerprint_of(&entry->st);

	return S_ISDIR(host.mode) ? plan_remove_file(plan, entry->path, &host, 0) : 0;
}

/*
 * The session's own step is used where there is one, for then a session that has changed the file
 * again meanwhile gets what was published as its base.
 */
int transfer_write(struct transfer *transfer, const char *path, const struct buffer *content,
		   int order)
{
	const struct change *record = repository_find(transfer->repository, path);
	struct step *step = plan_step_of(transfer->plan, record);
	scoped_buffer whole = { 0 };
	struct fingerprint host;

	int r = transfer_locate(transfer, path, &whole)
			?: git_host_stat(transfer->repository->host_fd, path, &host);
	if (r == 0 && S_ISDIR(host.mode)) /* left by refs that are gone, or are going */
		r = tree_walk(AT_FDCWD, whole.data, remove_if_directory, transfer->plan);
	if (r < 0)
		return r;

	if (step && S_ISREG(record->after.mode) && record->kind != CHANGE_NONE &&
	    record->kind != CHANGE_RENAMED &&
	    (!S_ISDIR(host.mode) || record->kind == CHANGE_TYPE)) {
		r = transfer_provide_directory(transfer, record->parent, order);
		if (r != 0)
			return r < 0 ? r : write_by_step(transfer, step, content, order);
	}
	return plan_add_file(transfer->plan, whole.data, content->data, content->size, &host,
			     order);
}

int transfer_remove(struct transfer *transfer, const char *path, int order)
{
	const struct change *record = repository_find(transfer->repository, path);
	struct step *step = plan_step_of(transfer->plan, record);
	scoped_buffer whole = { 0 };
	struct fingerprint host;

	int r = git_host_stat(transfer->repository->host_fd, path, &host);
	if (r < 0 || !S_ISREG(host.mode))
		return r;
	if (step && S_ISREG(record->before.mode) &&
	    (record->kind == CHANGE_DELETED ||
	     (record->kind == CHANGE_TYPE && S_ISDIR(record->after.mode))))
		return transfer_apply(transfer, step, order);
	if (transfer_locate(transfer, path, &whole) < 0)
		return -ENOMEM;
	return plan_remove_file(transfer->plan, whole.data, &host, order);
}

int transfer_lock(struct transfer *transfer, const char *prefix, const char *name)
{
	scoped_buffer path = { 0 };

	if (transfer_locate(transfer, prefix, &path) < 0 ||
	    buffer_printf(&path, "%s" GIT_LOCK_SUFFIX, name) < 0)
		return -ENOMEM;
	return plan_add_lock(transfer->plan, path.data);
}

int transfer_add_tip(struct transfer *transfer, const struct tip *tip)
{
	if (array_reserve(transfer->tips, transfer->tip_capacity, transfer->tip_count + 1) < 0)
		return -ENOMEM;
	transfer->tips[transfer->tip_count++] = *tip;
	return 0;
}

int transfer_note(struct transfer *transfer, const char *fmt, ...)
{
	struct git_report *report = transfer->report;
	va_list args;

	if (array_reserve(report->notes, report->note_capacity, report->note_count + 1) < 0)
		return -ENOMEM;

	va_start(args, fmt);
	int length = vasprintf(&report->notes[report->note_count], fmt, args);
	va_end(args);
	if (length < 0)
		return -ENOMEM;
	report->note_count++;
	return 0;
}
