#include "journal/history/discard.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "base/tree.h"
#include "journal/commit/publish/compile.h"
#include "journal/commit/publish/journal.h"
#include "journal/commit/publish/settle.h"

#define DISCARDS_DIR "discards"

struct discard_names {
	char dir[sizeof(DISCARDS_DIR "/-9223372036854775808")];
	char snapshot[sizeof(".discard--9223372036854775808")];
};

static struct discard_names names_of(int64_t time_ns)
{
	struct discard_names names;

	(void)snprintf(names.dir, sizeof(names.dir), DISCARDS_DIR "/%" PRId64, time_ns);
	(void)snprintf(names.snapshot, sizeof(names.snapshot), ".discard-%" PRId64, time_ns);
	return names;
}

struct search {
	int64_t limit_ns, latest_ns;
	bool complete_only;
};

static int visit_discard(const struct tree_entry *entry, void *context)
{
	struct search *search = context;
	const int64_t time_ns = strtoll(entry->name, NULL, 10);

	if (time_ns <= search->limit_ns && time_ns > search->latest_ns &&
	    (!search->complete_only || journal_settled_ns(entry->dir_fd, entry->name) != 0))
		search->latest_ns = time_ns;
	return TREE_SKIP;
}

static int64_t find_latest(int session_fd, struct search search)
{
	(void)tree_walk(session_fd, DISCARDS_DIR, visit_discard, &search);
	return search.latest_ns;
}

int64_t discard_latest_ns(int session_fd)
{
	return find_latest(session_fd, (struct search){ INT64_MAX, .complete_only = true });
}

bool discard_has_any(int session_fd, int64_t time_ns)
{
	return find_latest(session_fd, (struct search){ time_ns }) != 0;
}

/* The journal goes first, so that none outlives its snapshot; the directory last, as a reminder. */
static int forget(const struct commit_session *session, int64_t time_ns, struct error *err)
{
	const struct discard_names names = names_of(time_ns);
	scoped_fd fd = path_open(session->dir_fd, names.dir, O_RDONLY | O_DIRECTORY, 0);
	struct journal journal = { fd, JOURNAL_SETTLED };

	if (fd < 0)
		return error_set(err, fd, "open an earlier discard: %m");

	int r = journal_settled_ns(fd, ".") ? journal_enter(&journal, JOURNAL_DRAFT, err) : 0;
	if (r == 0)
		r = session->set_snapshot(session->context, names.snapshot, 0, err);
	if (r < 0 && r != -ENOENT)
		return r;
	r = tree_remove(session->dir_fd, names.dir);
	return r < 0 ? error_set(err, r, "remove an earlier discard: %m") : 0;
}

int discard_forget(const struct commit_session *session, int64_t time_ns, struct error *err)
{
	int r = 0;

	for (int64_t found;
	     r == 0 && (found = find_latest(session->dir_fd, (struct search){ time_ns }));)
		r = forget(session, found, err);
	return r;
}

static int make_directory(int session_fd, const char *path)
{
	if (mkdirat(session_fd, DISCARDS_DIR, S_IRWXU) < 0 && errno != EEXIST)
		return negative_errno();

	scoped_fd parent_fd = path_open(session_fd, DISCARDS_DIR, O_RDONLY | O_DIRECTORY, 0);
	if (parent_fd < 0)
		return parent_fd;
	if (mkdirat(session_fd, path, S_IRWXU) < 0 || fsync(parent_fd) < 0 || fsync(session_fd) < 0)
		return negative_errno();
	return path_open(session_fd, path, O_RDONLY | O_DIRECTORY, 0);
}

/* All that brings the changes back is durable before they go. */
static int record(const struct commit_session *session, const struct script *script,
		  struct error *err)
{
	const struct discard_names names = names_of(script->time_ns);
	scoped_fd fd = make_directory(session->dir_fd, names.dir);
	struct journal journal = { fd };

	if (fd < 0)
		return error_set(err, fd, "note the discard in the store: %m");

	int r = session->set_snapshot(session->context, names.snapshot, script->revision, err);
	if (r == 0)
		r = journal_write(&journal, script, err);
	return r < 0 ? r : journal_enter(&journal, JOURNAL_SETTLED, err);
}

int remainders_add(struct remainders *remainders, const struct change *change,
		   struct buffer *content, struct error *err)
{
	if (content->size > REMAINDERS_BYTES_MAX - remainders->bytes) {
		err->hint = "discard hunks of fewer files at a time";
		return error_set(err, EFBIG, "the files with chosen hunks come to over %zu MiB",
				 REMAINDERS_BYTES_MAX >> 20);
	}
	if (array_reserve(remainders->items, remainders->capacity, remainders->count + 1) < 0)
		return error_no_memory(err);
	remainders->items[remainders->count++] = (struct remainder){ change, *content };
	remainders->bytes += content->size;
	*content = (struct buffer){ 0 };
	return 0;
}

void remainders_free(struct remainders *remainders)
{
	for (size_t i = 0; i < remainders->count; i++)
		buffer_free(&remainders->items[i].content);
	free(remainders->items);
}

static int add_rewrite(struct script *script, const struct remainder *remainder, struct error *err)
{
	const struct change *change = remainder->change;
	const struct buffer *content = &remainder->content;
	struct settlement *entry =
		script_add_settlement(script, AMEND_REWRITE, change->after.dir, change->after.name);

	if (!entry || !(entry->path = strdup(change->path)) ||
	    buffer_add(&entry->content, content->data ?: "", content->size) < 0)
		return error_no_memory(err);
	script->change_count++;
	return 0;
}

int discard_changes(const struct commit_session *session, const struct discard *discard,
		    uint64_t *ret_count, struct error *err)
{
	scoped_script script = { discard->changes->source.revision, clock_ns(CLOCK_REALTIME) };

	int r = compile_discard(&script, discard->changes,
				discard->only_as_listed ? AMEND_REVERT_OR_REFUSE : AMEND_REVERT,
				err);
	for (size_t i = 0; r == 0 && i < discard->remainders->count; i++)
		r = add_rewrite(&script, &discard->remainders->items[i], err);
	if (r == 0 && discard->way == DISCARD_KEEP)
		r = record(session, &script, err);
	if (r == 0)
		r = settle(session, &script, SETTLE_COMMITTED, err);
	if (r == -ETXTBSY && discard->way == DISCARD_KEEP)
		(void)forget(session, script.time_ns, &(struct error){ 0 });
	*ret_count = script.change_count;
	return r;
}

static int offer_snapshot(const struct commit_session *session, uint64_t revision,
			  struct error *err)
{
	const struct amend_snapshot_name name = amend_snapshot_name(revision);

	*err = (struct error){ 0 };
	if (session->set_snapshot(session->context, name.text, revision, err) < 0)
		return error_result(err);
	err->hint = "nothing was changed; open that snapshot with 'scratchfs fork --from', or go "
		    "back to it with 'scratchfs restore'";
	return error_set(err, ETXTBSY,
			 "later work is in the way of what was discarded; snapshot '%s' has the "
			 "session as it was before the discard",
			 name.text);
}

int discard_take_back(const struct commit_session *session, uint64_t *ret_count, struct error *err)
{
	const int64_t time_ns = discard_latest_ns(session->dir_fd);
	scoped_script script = { 0 };

	if (time_ns == 0)
		return error_set(err, ENOENT, "nothing has been discarded");

	scoped_fd fd = path_open(session->dir_fd, names_of(time_ns).dir, O_RDONLY | O_DIRECTORY, 0);
	struct journal journal = { fd };
	int r = fd < 0 ? error_set(err, fd, "open the last discard: %m")
		       : journal_read(&journal, &script, err);
	if (r == 0)
		r = settle(session, &script, SETTLE_UNDISCARDED, err);
	if (r == -ETXTBSY)
		return offer_snapshot(session, script.revision, err);
	*ret_count = script.change_count;
	return r < 0 ? r : forget(session, time_ns, err);
}
