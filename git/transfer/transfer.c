/* Making the three replicas, which transfer.h describes. */
#include "git/transfer/transfer.h"

#include <stdarg.h>

#include "base/tree.h"
#include "journal/changes/content.h"

int transfer_refuse_damaged(struct transfer *transfer, const char *path)
{
	return transfer_refuse(transfer, "git_damaged", "the session's '%s/%s' is damaged",
			       transfer->repository->path, path);
}

int transfer_blame_session(struct transfer *transfer, int result)
{
	struct error *err = transfer->err;

	if (result != -EPROTO)
		return result;
	error_because(err, "git_broken");
	err->code = ECANCELED;
	return error_wrap(err, "'%s' would be left broken", transfer->repository->path);
}

int transfer_explain(const struct transfer *transfer, int code)
{
	struct error *err = transfer->err;
	const char *path = transfer->repository->path;

	if ((code == -EPROTO || (code < 0 && strcmp(err->cause, "git_broken") == 0)) &&
	    base_blame_pruning(transfer->repository, err) < 0)
		return error_result(err);
	if (code >= 0 || code == -ECANCELED)
		return code;
	if (code == -ESTALE && err->code != ESTALE) {
		error_because(err, "git_failed");
		return error_set(err, code, "a file that the session's '%s' started from is lost",
				 path);
	}
	if (err->code != -code)
		return error_set(err, code, "read the git repository '%s': %m", path);
	if (code == -EPROTO)
		error_because(err, "git_failed");
	return error_wrap(err, "read the git repository '%s'", path);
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

static int put_record(const struct transfer *transfer, enum version version,
		      const struct change *record)
{
	const struct repository *repository = transfer->repository;
	const struct change_side *side = version == VERSION_BASE ? record->before : &record->after;
	const char *path = repository_path(repository, record);
	const int dir_fd = transfer->replicas[version].fd;
	const enum git_role role = git_role_of(path);

	if (!replica_takes(role))
		return 0;
	/* A refreshed index stands for the base's, and may come with a shared index of its own. */
	if (role == GIT_SHARED_INDEX && !side->mode)
		side = version == VERSION_BASE ? &record->after : record->before;
	else if (!S_ISREG(side->mode) || (version == VERSION_BASE && record->from))
		return repository_is_pinned(repository) || S_ISDIR(side->mode)
			       ? 0
			       : tree_remove(dir_fd, path);

	scoped_fd fd = scratch_create(dir_fd, path);
	return fd < 0 ? fd : content_copy_to_file(repository->list, side, fd);
}

/* Until it is pinned, the session sees the host's file wherever it has none of its own. */
static int make_replica(struct transfer *transfer, enum version version)
{
	static const char *const names[] = { "base", "session", "host" };
	const struct repository *repository = transfer->repository;
	struct replica *replica = &transfer->replicas[version];

	int r = replica_create(&transfer->shop, names[version],
			       version == VERSION_HOST ? REPLICA_TRUSTED : REPLICA_UNTRUSTED,
			       replica);
	if (r == 0 && (version == VERSION_HOST || !repository_is_pinned(repository)))
		r = replica_copy_host(replica);
	if (r == 0 && version != VERSION_SESSION)
		r = replica_borrow_objects(replica);
	if (version == VERSION_HOST)
		return r ?: replica_remember(replica);
	for (size_t i = 0; r == 0 && i < repository->count; i++)
		r = put_record(transfer, version, repository->records[i]);
	return r;
}

int transfer_open(struct transfer *transfer)
{
	int r = workshop_open(transfer->options->scratch_fd, transfer->repository->path,
			      &transfer->shop, transfer->err);

	for (enum version version = 0; r == 0 && version < VERSION_COUNT; version++)
		r = make_replica(transfer, version);
	return r ?: branches_read(transfer) ?: objects_fetch(transfer) ?: checkouts_gather(transfer);
}

static int put_made_record(const struct transfer *transfer, const struct change *record)
{
	const struct repository *repository = transfer->repository;
	const enum git_role role = repository_role(repository, record);

	if (!S_ISREG(record->after.mode) ||
	    !(replica_takes(role) || role == GIT_OBJECT || role == GIT_NOTE))
		return 0;

	scoped_fd fd = scratch_create(transfer->replicas[VERSION_SESSION].fd,
				      repository_path(repository, record));
	return fd < 0 ? fd : content_copy_to_file(repository->list, &record->after, fd);
}

int transfer_open_made(struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;
	scoped_git_settings settings = { 0 };
	scoped_buffer text = { 0 };
	const struct change *config = repository_find(repository, "config");

	int r = config ? repository_read_record(repository, VERSION_SESSION, config, &text) : 0;
	r = r ?: git_settings_parse(&text, &settings, transfer->err)
	      ?: workshop_open_with(transfer->options->scratch_fd, &settings, &transfer->shop, transfer->err)
	      ?: replica_create(&transfer->shop, "session", REPLICA_UNTRUSTED, &transfer->replicas[VERSION_SESSION]);
	for (size_t i = 0; r == 0 && i < repository->count; i++)
		r = put_made_record(transfer, repository->records[i]);
	return r;
}

void transfer_close(struct transfer *transfer)
{
	for (size_t i = 0; i < transfer->checkout_count; i++) {
		struct checkout *checkout = &transfer->checkouts[i];

		for (enum version version = 0; version < VERSION_COUNT; version++)
			index_free(&checkout->indexes[version]);
		free(checkout->prefix);
		free(checkout->tree);
		free(checkout->changes);
	}
	free(transfer->checkouts);
	refs_free(&transfer->refs);
	git_news_free(&transfer->news);
	for (enum version version = 0; version < VERSION_COUNT; version++)
		replica_close(&transfer->replicas[version]);
	workshop_close(&transfer->shop);
}
