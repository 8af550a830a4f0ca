/*
 * A session of the first format has "commits/last", perhaps "commits/new" or "commits/undo", and
 * "discards/TIME". Each is already the directory that the history needs, but for its entry. So it
 * gets that where it lies, and then moves by one rename.
 */
#include <fcntl.h>
#include <string.h>

#include "base/tree.h"
#include "journal/commit/publish/commits.h"
#include "journal/commit/publish/history.h"
#include "journal/commit/publish/journal.h"

#define DISCARDS_DIR "discards"
#define RESTORED_FILE "restored"

static bool exists(int dir_fd, const char *path)
{
	return faccessat(dir_fd, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool history_has_first_format(int session_fd)
{
	return exists(session_fd, COMMITS_DIR "/" COMMITS_LAST) ||
	       exists(session_fd, COMMITS_DIR "/" COMMITS_NEW) ||
	       exists(session_fd, COMMITS_DIR "/" COMMITS_UNDO) || exists(session_fd, DISCARDS_DIR);
}

static int describe(const struct script *script, struct history_entry *entry)
{
	int r = 0;

	entry->time_ns = script->time_ns;
	entry->before = script->revision;
	entry->count = script->change_count;
	for (size_t i = 0; r == 0 && i < script->settlement_count; i++)
		if (script->settlements[i].path)
			r = history_entry_add_path(entry, script->settlements[i].path);
	return r;
}

/* Returns the state of its journal. One that is damaged gets an entry too, for fsck to find. */
static int add_entry(const struct commit_session *session, int parent_fd, const char *name,
		     enum history_action action, struct error *err)
{
	struct commit_session unheld = *session; /* the layer holds its revision already */
	scoped_history_entry entry = { .action = action };
	scoped_script script = { 0 };
	scoped_fd fd = -1;

	int r = commits_open(parent_fd, name, &fd);
	if (r < 0)
		return error_set(err, r, "open '%s' of session '%s': %m", name, session->name);

	struct journal journal = { fd };
	r = journal_read(&journal, &script, err);
	if (r < 0 && r != -EBADMSG)
		return r;
	*err = (struct error){ 0 };
	if (r == 0 && describe(&script, &entry) < 0)
		return error_no_memory(err);

	entry.was_rewound = exists(fd, RESTORED_FILE);
	unheld.set_snapshot = NULL;
	if (history_draft(&unheld, &entry, fd, err) < 0)
		return error_result(err);
	return syncfs(fd) < 0 ? error_set(err, errno, "sync the history: %m") : (int)journal.state;
}

/* One that never got its journal, or was losing it, is only removed. */
static int move_to_history(const struct commit_session *session, int parent_fd, const char *name,
			   enum history_action action, struct error *err)
{
	int r = add_entry(session, parent_fd, name, action, err);

	if (r < 0)
		return r;
	return r == JOURNAL_SETTLED ? history_enter(session->home_fd, parent_fd, name, err)
				    : commits_remove(parent_fd, name, err);
}

static int move_to_store(const struct commit_session *session, int parent_fd, const char *name,
			 struct error *err)
{
	scoped_fd fd = -1;

	if (!exists(parent_fd, name))
		return 0;
	if (strcmp(name, COMMITS_UNDO) != 0 &&
	    add_entry(session, parent_fd, name, HISTORY_COMMIT, err) < 0)
		return error_result(err);

	int r = commits_make(session->home_fd, COMMITS_DIR, &fd);
	if (r == 0 &&
	    (renameat(parent_fd, name, fd, name) < 0 || fsync(fd) < 0 || fsync(parent_fd) < 0))
		r = negative_errno();
	return r < 0 ? error_set(err, r, "move an interrupted commit in the store: %m") : 0;
}

static int migrate_commits(const struct commit_session *session, struct error *err)
{
	scoped_fd fd = -1;

	if (commits_open(session->dir_fd, COMMITS_DIR, &fd) < 0)
		return 0;
	if (exists(fd, COMMITS_UNDO))
		return move_to_store(session, fd, COMMITS_LAST, err)
			       ?: move_to_store(session, fd, COMMITS_UNDO, err);

	/* A commit that had got this far may have removed a part of the one before it. */
	if (exists(fd, COMMITS_NEW "/settled") && commits_remove(fd, COMMITS_LAST, err) < 0)
		return error_result(err);
	if (exists(fd, COMMITS_LAST) &&
	    move_to_history(session, fd, COMMITS_LAST, HISTORY_COMMIT, err) < 0)
		return error_result(err);
	return move_to_store(session, fd, COMMITS_NEW, err);
}

static int gather_name(const struct tree_entry *entry, void *names)
{
	return string_list_add(names, entry->name) ? TREE_SKIP : -ENOMEM;
}

static int migrate_discards(const struct commit_session *session, struct error *err)
{
	scoped_string_list names = { 0 };
	scoped_fd fd = -1;

	int r = commits_open(session->dir_fd, DISCARDS_DIR, &fd)
			?: tree_walk(fd, ".", gather_name, &names);
	if (r < 0)
		return r == -ENOENT ? 0 : error_set(err, r, "list the session's discards: %m");
	for (size_t i = 0; i < names.count; i++)
		if (move_to_history(session, fd, names.items[i], HISTORY_DISCARD, err) < 0)
			return error_result(err);
	return commits_remove(session->dir_fd, DISCARDS_DIR, err);
}

int history_migrate(const struct commit_session *session, struct error *err)
{
	return migrate_commits(session, err) ?: migrate_discards(session, err);
}
