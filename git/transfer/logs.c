/* Reflogs never stop a commit. What the session added to one is added to the host's, or left out.
 */
#include "git/transfer/transfer.h"

#define LOGS "logs/"

struct log {
	struct buffer base, session;
	bool appended; /* rather than rewritten */
	size_t new_from;
};

static void log_free(struct log *log)
{
	buffer_free(&log->base);
	buffer_free(&log->session);
}

static bool starts_with(const struct buffer *text, const struct buffer *start)
{
	return start->size == 0 ||
	       (start->size <= text->size && memcmp(text->data, start->data, start->size) == 0);
}

static int log_load(const struct repository *repository, const struct change *record,
		    struct log *log)
{
	int r = repository_read_record(repository, VERSION_BASE, record, &log->base);

	if (r == 0 || r == -ENOENT)
		r = repository_read_record(repository, VERSION_SESSION, record, &log->session);
	log->appended = starts_with(&log->session, &log->base);
	log->new_from = log->appended ? log->base.size : 0;
	return r;
}

/* One that is too large, or whose base is gone, is left out. */
static int unless_unreadable(int r)
{
	return r == -ENOENT || r == -EFBIG || r == -ESTALE ? 0 : r;
}

/* A line starts with the ref's old value and its new one. */
static int gather_line(struct transfer *transfer, const char *line)
{
	for (int field = 0; field < 2; field++) {
		struct tip tip = { .kind = TIP_LOGGED };
		size_t digits = oid_parse(line, &tip.oid);

		if (digits == 0 || line[digits] != ' ')
			break;
		if (!oid_is_null(&tip.oid) && transfer_add_tip(transfer, &tip) < 0)
			return -ENOMEM;
		line += digits + 1;
	}
	return 0;
}

int logs_gather_text(struct transfer *transfer, const struct buffer *text, size_t from)
{
	int r = 0;

	for (size_t at = from; r == 0 && at < text->size; at += strcspn(text->data + at, "\n") + 1)
		r = gather_line(transfer, text->data + at);
	return r;
}

static int gather_log(struct transfer *transfer, const struct change *record)
{
	scoped(log_free) struct log log = { 0 };

	int r = log_load(transfer->repository, record, &log);
	return unless_unreadable(r ?: logs_gather_text(transfer, &log.session, log.new_from));
}

int logs_gather(struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;
	int r = 0;

	if (transfer->options->purpose != GIT_TO_COMMIT)
		return 0;
	for (size_t i = 0; r == 0 && i < repository->count; i++)
		if (transfer_step(transfer, repository->records[i], GIT_LOG))
			r = gather_log(transfer, repository->records[i]);
	return r;
}

static int format_log_path(const char *ref_name, struct buffer *path)
{
	size_t prefix = git_worktree_prefix(ref_name);

	return buffer_printf(path, "%.*s" LOGS "%s", (int)prefix, ref_name, ref_name + prefix);
}

static int format_ref_name(const char *log_path, struct buffer *name)
{
	size_t prefix = git_worktree_prefix(log_path);

	return buffer_printf(name, "%.*s%s", (int)prefix, log_path,
			     log_path + prefix + strlen(LOGS));
}

/* The name of the ref whose log on the host gets what the session logged for this one, or NULL. */
static const char *destination(const struct transfer *transfer, const struct ref *ref)
{
	if (!ref)
		return NULL;
	if (ref_is_head(ref))
		return checkouts_stays(transfer, ref->name) ? NULL : ref->name;
	if (ref->fate == REF_PUBLISHED || ref->fate == REF_DIVERTED)
		return ref->diversion ?: ref->name;
	return ref->value[VERSION_HOST] && !ref_differs(ref, VERSION_SESSION, VERSION_HOST)
		       ? ref->name
		       : NULL;
}

/* Turns the host's log into what it is to become. Says whether that is anything else. */
static int join(const struct log *log, bool diverted, struct buffer *host)
{
	size_t from = log->new_from;

	if (!log->appended && !diverted) {
		if (host->size != log->base.size || !starts_with(host, &log->base))
			return 0;
		buffer_truncate(host, 0);
	} else if (host->size > from && starts_with(&log->session, host)) {
		from = host->size; /* an earlier commit brought the rest */
	}
	if (from == log->session.size)
		return !log->appended;
	return buffer_add(host, log->session.data + from, log->session.size - from) ?: 1;
}

static int publish_log(struct transfer *transfer, const struct change *record)
{
	const struct repository *repository = transfer->repository;
	scoped(log_free) struct log log = { 0 };
	scoped_buffer name = { 0 };
	scoped_buffer path = { 0 };
	scoped_buffer text = { 0 };

	int r = log_load(repository, record, &log)
			?: format_ref_name(repository_path(repository, record), &name);
	if (r < 0)
		return unless_unreadable(r);

	const struct ref *ref = refs_find(&transfer->refs, name.data);
	const char *to = destination(transfer, ref);
	if (!to)
		return 0;

	r = format_log_path(to, &path)
		    ?: repository_read(repository, VERSION_HOST, path.data, &text);
	if (r == 0 || r == -ENOENT)
		r = join(&log, to != ref->name, &text);
	return r <= 0 ? unless_unreadable(r)
		      : transfer_write(transfer, path.data, &text, ORDER_LOGS);
}

static int remove_log(struct transfer *transfer, const struct ref *ref)
{
	scoped_buffer path = { 0 };

	return format_log_path(ref->name, &path)
		       ?: transfer_remove(transfer, path.data, ORDER_LOGS);
}

int logs_publish(struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;
	int r = 0;

	for (const struct ref *ref = transfer->refs.table; r == 0 && ref; ref = ref->hh.next)
		if (ref->fate == REF_DELETED)
			r = remove_log(transfer, ref);

	for (size_t i = 0; r == 0 && transfer->logs_complete && i < repository->count; i++) {
		const struct change *record = repository->records[i];

		if (transfer_step(transfer, record, GIT_LOG) &&
		    record->parent != repository->root &&
		    repository_role(repository, record->parent) == GIT_LOG)
			r = publish_log(transfer, record);
	}
	return r;
}
