#include "journal/commit/publish/history.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/codec.h"
#include "base/fault.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "journal/commit/publish/commits.h"
#include "journal/commit/publish/journal.h"
#include "overlay/store/history.h"

#define ENTRY_FILE "entry"
#define ENTRY_FORMAT 1
#define ENTRY_BYTES_MAX ((size_t)64 << 20)

/* In the store's directory. The counter is a name, which takes no space. */
#define COUNTER_PREFIX "history.last-"

/* In the history's directory, beside the entries. */
#define ARRIVING "new"
#define LEAVING "gone"

#define HOLD_PREFIX ".history-"
#define RANKS 3

struct numbered {
	char text[sizeof(COUNTER_PREFIX "18446744073709551615")];
};

static struct numbered numbered(const char *prefix, uint64_t number)
{
	struct numbered name;

	(void)snprintf(name.text, sizeof(name.text), "%s%" PRIu64, prefix, number);
	return name;
}

/* ---- Entries ---- */

void history_entry_free(struct history_entry *entry)
{
	free(entry->workspace);
	free(entry->session_id);
	free(entry->session_name);
	free(entry->label);
	string_list_free(&entry->paths);
	*entry = (struct history_entry){ 0 };
}

int history_entry_add_path(struct history_entry *entry, const char *path)
{
	if (entry->paths.count == HISTORY_PATHS_MAX || strlen(path) >= PATH_MAX)
		return 0;
	return string_list_add(&entry->paths, path) ? 0 : -ENOMEM;
}

/* What a user would know the work by: the project's files, then its directories, then the rest. */
static int rank_of(const struct change_list *changes, const struct change *change)
{
	if (change->place != PLACE_WORKSPACE || change->ignored_length > 0 ||
	    change->disowned_length > 0 || changes_git_length(changes, change->path) > 0)
		return 2;
	return S_ISDIR(change_mode(change)) && change->kind != CHANGE_RENAMED;
}

int history_entry_describe(struct history_entry *entry, const struct change_list *changes,
			   bool (*takes_part)(const struct change *change, const void *context),
			   const void *context)
{
	entry->count = 0;
	for (int rank = 0; rank < RANKS; rank++) {
		for (size_t i = 0; i < changes->count; i++) {
			const struct change *change = changes->records[i];

			if (!takes_part(change, context) || rank_of(changes, change) != rank)
				continue;
			entry->count++;
			if (history_entry_add_path(entry, change->path) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

const char *history_action_name(enum history_action action)
{
	static const char *const names[] = {
		[HISTORY_DAMAGED] = "damaged", [HISTORY_COMMIT] = "commit",
		[HISTORY_DISCARD] = "discard", [HISTORY_RESTORE] = "restore",
		[HISTORY_REVERT] = "revert",   [HISTORY_SYNC] = "sync",
		[HISTORY_UNDO] = "undo",
	};

	return names[action];
}

static void code_entry(struct codec *codec, struct history_entry *entry)
{
	struct string_list *paths = &entry->paths;

	if (codec_number(codec, ENTRY_FORMAT) != ENTRY_FORMAT)
		codec_fail(codec, -EPROTONOSUPPORT);
	codec_field(codec, entry->id);
	codec_field(codec, entry->action);
	codec_field(codec, entry->time_ns);
	codec_string(codec, &entry->workspace);
	codec_string(codec, &entry->session_id);
	codec_string(codec, &entry->session_name);
	codec_string(codec, &entry->label);
	codec_field(codec, entry->before);
	codec_field(codec, entry->after);
	codec_field(codec, entry->whole_session);
	codec_field(codec, entry->was_rewound);
	codec_field(codec, entry->count);
	paths->items = codec_array(codec, paths->items, &paths->count, sizeof(char *));
	for (size_t i = 0; i < paths->count; i++) {
		codec_string(codec, &paths->items[i]);
		if (!paths->items[i])
			codec_fail(codec, -EBADMSG);
	}
	if (!entry->workspace || !entry->session_id || !entry->session_name ||
	    entry->action < HISTORY_COMMIT || entry->action > HISTORY_UNDO)
		codec_fail(codec, -EBADMSG);
}

/* Fills a zeroed entry from the directory `name`. Free it even after a failure. */
static int read_entry(int parent_fd, const char *name, struct history_entry *entry)
{
	scoped_fd dir_fd = path_open(parent_fd, name, O_PATH | O_DIRECTORY, 0);
	scoped_fd fd = dir_fd < 0 ? -ENOENT : path_open(dir_fd, ENTRY_FILE, O_RDONLY, 0);
	scoped_buffer bytes = { 0 };

	if (dir_fd < 0)
		return dir_fd;

	int r = fd < 0 ? fd : io_read_all(fd, ENTRY_BYTES_MAX, &bytes);
	if (r < 0 && r != -ENOENT && r != -EFBIG)
		return r;
	if (r < 0 || bytes.size < CHECKSUM_BYTES ||
	    !checksum_follows(bytes.data, bytes.size - CHECKSUM_BYTES, 0))
		return -EBADMSG;

	struct codec codec = codec_reader(bytes.data, bytes.size - CHECKSUM_BYTES);
	code_entry(&codec, entry);
	return codec_end(&codec);
}

static int write_entry(int dir_fd, struct history_entry *entry)
{
	scoped_buffer bytes = { 0 };
	struct codec codec = codec_writer(&bytes);

	code_entry(&codec, entry);
	if (codec_end(&codec) < 0 || !buffer_extend(&bytes, CHECKSUM_BYTES))
		return -ENOMEM;
	checksum_append(bytes.data, bytes.size - CHECKSUM_BYTES, 0);

	scoped_fd fd = path_open(dir_fd, ENTRY_FILE, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fault_point("history.write") < 0)
		return negative_errno();
	return fd < 0 ? fd : io_write(fd, bytes.data, bytes.size);
}

/* ---- Listing ---- */

static int load_one(const struct tree_entry *found, void *context)
{
	struct history *history = context;

	if (!snapshot_name_is_numbered(found->name, ""))
		return TREE_SKIP;
	if (array_reserve(history->entries, history->capacity, history->count + 1) < 0)
		return -ENOMEM;

	struct history_entry *entry = &history->entries[history->count];
	*entry = (struct history_entry){ 0 };

	const int r = read_entry(found->dir_fd, found->name, entry);
	if (r < 0)
		history_entry_free(entry);
	if (r < 0 && r != -EBADMSG)
		return r == -ENOENT ? TREE_SKIP : r;
	if (r < 0)
		entry->time_ns = timespec_to_ns(found->st.st_mtim);
	entry->id = strtoull(found->name, NULL, 10);
	history->count++;
	return TREE_SKIP;
}

static int latest_first(const void *left, const void *right)
{
	const struct history_entry *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns > b->time_ns ? -1 : 1;
	return (a->id < b->id) - (a->id > b->id);
}

int history_load(int home_fd, struct history *history, struct error *err)
{
	int r = tree_walk(home_fd, HISTORY_DIR, load_one, history);

	if (r == -EPROTONOSUPPORT)
		return error_set(err, r, "the history was written by a newer scratchfs");
	if (r < 0 && r != -ENOENT)
		return error_set(err, r, "read the history: %m");
	if (history->count > 1)
		qsort(history->entries, history->count, sizeof(*history->entries), latest_first);
	return 0;
}

void history_free(struct history *history)
{
	for (size_t i = 0; i < history->count; i++)
		history_entry_free(&history->entries[i]);
	free(history->entries);
	*history = (struct history){ 0 };
}

static bool is_of(const struct history_entry *entry, const char *session_id)
{
	return entry->session_id && strcmp(entry->session_id, session_id) == 0;
}

int64_t history_last_commit_ns(const struct history *history, const char *session_id)
{
	for (size_t i = 0; i < history->count; i++)
		if (history->entries[i].action == HISTORY_COMMIT &&
		    is_of(&history->entries[i], session_id))
			return history->entries[i].time_ns;
	return 0;
}

/* Follows the layer back in time. At each restore, its past goes on from what was restored. */
bool history_leads_through(const struct history *history, const struct history_entry *commit)
{
	uint64_t revision = UINT64_MAX;

	for (size_t i = 0; i < history->count; i++) {
		const struct history_entry *entry = &history->entries[i];

		if (entry->action == HISTORY_RESTORE && is_of(entry, commit->session_id) &&
		    entry->before < revision && entry->before > commit->before)
			revision = entry->after;
	}
	return revision > commit->before && !commit->was_rewound;
}

int history_open_entry(int home_fd, uint64_t id, int *ret_fd, struct error *err)
{
	int r = commits_open(home_fd, numbered(HISTORY_DIR "/", id).text, ret_fd);

	return r < 0 ? error_set(err, r, "open entry %" PRIu64 " of the history: %m", id) : 0;
}

/* ---- Adding ---- */

static int open_history(int home_fd, int *ret_fd)
{
	int r = commits_open(home_fd, HISTORY_DIR, ret_fd);

	return r == -ENOENT ? commits_make(home_fd, HISTORY_DIR, ret_fd) : r;
}

struct entry_counter {
	uint64_t highest;
	struct numbered name;
};

static int count_past(const struct tree_entry *found, void *context)
{
	struct entry_counter *counter = context;
	const bool is_counter = snapshot_name_is_numbered(found->name, COUNTER_PREFIX);
	const uint64_t number =
		strtoull(found->name + (is_counter ? strlen(COUNTER_PREFIX) : 0), NULL, 10);

	counter->highest = MAX(counter->highest, number);
	if (is_counter)
		counter->name = numbered(COUNTER_PREFIX, number);
	return TREE_SKIP;
}

/* Should a power cut take the counter back, the entries that remain still count. */
static int take_id(int home_fd, uint64_t *ret)
{
	struct entry_counter counter = { 0 };

	int r = tree_walk(home_fd, ".", count_past, &counter)
			?: tree_walk(home_fd, HISTORY_DIR, count_past, &counter);
	if (r < 0 && r != -ENOENT)
		return r;

	*ret = counter.highest + 1;
	const struct numbered name = numbered(COUNTER_PREFIX, *ret);
	r = counter.name.text[0] ? renameat(home_fd, counter.name.text, home_fd, name.text)
				 : mknodat(home_fd, name.text, S_IFREG | 0600, 0);
	return r < 0 ? negative_errno() : 0;
}

uint64_t history_last_id(int home_fd)
{
	struct entry_counter counter = { 0 };

	(void)tree_walk(home_fd, ".", count_past, &counter);
	return counter.highest;
}

static int hold(const struct commit_session *session, uint64_t revision, struct error *err)
{
	if (revision == 0 || !session->set_snapshot)
		return 0;
	return session->set_snapshot(session->context, numbered(HOLD_PREFIX, revision).text,
				     revision, err);
}

int history_draft(const struct commit_session *session, struct history_entry *entry, int dir_fd,
		  struct error *err)
{
	if (hold(session, entry->before, err) < 0 || hold(session, entry->after, err) < 0)
		return error_result(err);

	entry->time_ns = entry->time_ns ?: clock_ns(CLOCK_REALTIME);
	entry->workspace = strdup(session->workspace);
	entry->session_id = strdup(session->id);
	entry->session_name = strdup(session->name);

	int r = take_id(session->home_fd, &entry->id) ?: write_entry(dir_fd, entry);
	return r < 0 ? error_set(err, r, "add to the history: %m") : 0;
}

int history_enter(int home_fd, int parent_fd, const char *name, struct error *err)
{
	scoped_history_entry entry = { 0 };
	scoped_fd fd = -1;

	int r = open_history(home_fd, &fd) ?: read_entry(parent_fd, name, &entry);
	if (r == -EBADMSG) /* it is listed as damaged, and its files are kept */
		r = take_id(home_fd, &entry.id);
	if (r == 0 && (fault_point("history.enter") < 0 ||
		       renameat(parent_fd, name, fd, numbered("", entry.id).text) < 0 ||
		       fault_point("history.sync") < 0 || fsync(fd) < 0 || fsync(parent_fd) < 0))
		r = negative_errno();
	return r < 0 ? error_set(err, r, "add to the history: %m") : 0;
}

int history_note(const struct commit_session *session, struct history_entry *entry,
		 const struct script *script, struct error *err)
{
	scoped_fd history_fd = -1, fd = -1;

	int r = open_history(session->home_fd, &history_fd)
			?: tree_remove(history_fd, ARRIVING)
			?: commits_make(history_fd, ARRIVING, &fd);
	if (r < 0)
		return error_set(err, r, "add to the history: %m");

	struct journal journal = { fd };
	if (history_draft(session, entry, fd, err) < 0 ||
	    (script && (journal_write(&journal, script, err) < 0 ||
			journal_enter(&journal, JOURNAL_SETTLED, err) < 0)))
		return error_result(err);

	scoped_fd file_fd = path_open(fd, ENTRY_FILE, O_RDONLY, 0);
	if (file_fd < 0 || fsync(file_fd) < 0 || fsync(fd) < 0)
		return error_set(err, file_fd < 0 ? file_fd : errno, "sync the history: %m");
	return history_enter(session->home_fd, history_fd, ARRIVING, err);
}

/* ---- Removing ---- */

int history_withdraw(int home_fd, uint64_t id, int parent_fd, const char *name, struct error *err)
{
	scoped_fd fd = -1;

	int r = open_history(home_fd, &fd);
	if (r == 0 && (fault_point("history.withdraw") < 0 ||
		       renameat(fd, numbered("", id).text, parent_fd, name) < 0 ||
		       fsync(parent_fd) < 0 || fsync(fd) < 0))
		r = negative_errno();
	return r < 0 ? error_set(err, r, "take entry %" PRIu64 " out of the history: %m", id) : 0;
}

int history_remove(int home_fd, uint64_t id, struct error *err)
{
	struct error failure = { 0 };
	scoped_fd fd = -1;

	int r = open_history(home_fd, &fd);
	if (r < 0)
		return error_set(err, r, "open the history: %m");
	if (commits_remove(fd, LEAVING, err) < 0)
		return error_result(err);

	/* Some filesystems need room for a rename. What is left halfway then counts as damaged. */
	r = history_withdraw(home_fd, id, fd, LEAVING, &failure);
	if (r == -ENOSPC || r == -EDQUOT)
		return commits_remove(fd, numbered("", id).text, err);
	if (r == 0)
		return commits_remove(fd, LEAVING, err);
	*err = failure;
	return r;
}

bool history_entry_is_old(const struct history_entry *entry, int64_t limit_ns)
{
	if (entry->action == HISTORY_DISCARD)
		limit_ns = MAX(limit_ns, clock_ns(CLOCK_REALTIME) - HISTORY_DISCARD_KEPT_NS);
	return entry->time_ns <= limit_ns;
}

static int stop_at_revision(const struct snapshot *snapshot, void *revision)
{
	return snapshot->revision == *(const uint64_t *)revision;
}

bool history_is_held(const struct commit_session *session, uint64_t revision)
{
	if (!session->store)
		return session->amend;
	return store_list_snapshots(session->store, stop_at_revision, &revision) > 0;
}

struct release {
	const struct history *history;
	const char *session_id;
	struct string_list names;
};

/* The first format held its revisions under the other two names. */
static bool is_hold(const char *name)
{
	static const char *const prefixes[] = { HOLD_PREFIX, ".commit-", ".discard-" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

static int gather_unneeded(const struct snapshot *snapshot, void *context)
{
	struct release *release = context;

	if (!is_hold(snapshot->name))
		return 0;
	for (size_t i = 0; i < release->history->count; i++) {
		const struct history_entry *entry = &release->history->entries[i];

		if (entry->action == HISTORY_DAMAGED ||
		    (is_of(entry, release->session_id) &&
		     (entry->before == snapshot->revision || entry->after == snapshot->revision)))
			return 0;
	}
	return string_list_add(&release->names, snapshot->name) ? 0 : -ENOMEM;
}

int history_release(const struct commit_session *session, bool only_count, struct error *err)
{
	scoped_history history = { 0 };
	struct release release = { &history, session->id };

	if (!session->store || history_has_first_format(session->dir_fd))
		return 0;
	if (history_load(session->home_fd, &history, err) < 0)
		return error_result(err);

	int r = store_list_snapshots(session->store, gather_unneeded, &release);
	if (r < 0)
		r = store_fail(err, r, "list the snapshots");
	for (size_t i = 0; r == 0 && !only_count && i < release.names.count; i++)
		r = session->set_snapshot(session->context, release.names.items[i], 0, err);

	const int count = (int)release.names.count;
	string_list_free(&release.names);
	return r ?: count;
}

int history_tidy(const struct commit_session *session, struct error *err)
{
	const int64_t limit_ns = clock_ns(CLOCK_REALTIME) - HISTORY_KEPT_NS;
	scoped_history history = { 0 };

	if (history_load(session->home_fd, &history, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < history.count; i++)
		if (history_entry_is_old(&history.entries[i], limit_ns) &&
		    history_remove(session->home_fd, history.entries[i].id, err) < 0)
			return error_result(err);
	return history_release(session, false, err) < 0 ? error_result(err) : 0;
}
