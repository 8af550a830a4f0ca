#include "journal/changes/databases.h"

#include <string.h>

#include "base/path.h"
#include "journal/changes/content.h"
#include "journal/changes/loading.h"

#define SQLITE_MAGIC "SQLite format 3"
#define SQLITE_PAGE_MIN 512
#define SQLITE_WAL_MAGIC "\x37\x7f\x06"
#define SQLITE_JOURNAL_MAGIC "\xd9\xd5\x05"

const char *const database_suffixes[DATABASE_FILE_COUNT] = { "", "-wal", "-shm", "-journal" };

size_t database_length(const char *path)
{
	const char *dash = strrchr(path, '-');

	for (size_t i = 1; dash && dash[-1] != '/' && i < DATABASE_FILE_COUNT; i++)
		if (strcmp(dash, database_suffixes[i]) == 0)
			return (size_t)(dash - path);
	return strlen(path);
}

bool database_may_have_size(uint64_t size)
{
	return size > 0 && size % SQLITE_PAGE_MIN == 0;
}

bool database_journal_is_pending(const char *path)
{
	char start[sizeof(SQLITE_WAL_MAGIC)] = "";
	struct stat st;

	scoped_fd found_fd = path_open_stat(AT_FDCWD, path, &st);
	if (found_fd < 0 || !S_ISREG(st.st_mode))
		return false;

	scoped_fd fd = open(path_of_fd(found_fd).text, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 &&
	       (strcmp(start, SQLITE_WAL_MAGIC) == 0 || strcmp(start, SQLITE_JOURNAL_MAGIC) == 0);
}

bool database_is(const struct change_list *list, const struct change_side *side)
{
	return S_ISREG(side->mode) && database_may_have_size(side->size) &&
	       content_starts_with(list, side, SQLITE_MAGIC, sizeof(SQLITE_MAGIC));
}

/* The changed files of one database, by their suffixes; NULL for the others. */
struct database {
	struct change *files[DATABASE_FILE_COUNT];
};

static int find_files(const struct change_list *list, const struct change *journal,
		      struct database *ret)
{
	const int length = (int)database_length(journal->path);

	for (size_t i = 0; i < DATABASE_FILE_COUNT; i++) {
		scoped_buffer path = { 0 };

		if (buffer_printf(&path, "%.*s%s", length, journal->path, database_suffixes[i]) < 0)
			return -ENOMEM;

		struct change *file = changes_find(list, path.data);
		ret->files[i] = file && file->kind != CHANGE_NONE && S_ISREG(change_mode(file))
					? file
					: NULL;
	}
	return 0;
}

/* Other files may have such names too. */
static bool is_genuine(const struct change_list *list, const struct change *journal,
		       const struct change *own)
{
	scoped_free char *path = strndup(journal->host_path, database_length(journal->host_path));
	struct stat st;

	if (own && (database_is(list, &own->after) || database_is(list, own->before)))
		return true;

	scoped_fd fd = path ? path_open_stat(AT_FDCWD, path, &st) : -ENOMEM;
	if (fd < 0)
		return false;

	const struct change_side host = content_of_host(path, &st);
	return database_is(list, &host);
}

/* A reader that is still connected has made an empty log, and rewritten the log's index. */
static bool is_only_read(const struct database *database)
{
	const struct change *log = database->files[DATABASE_WAL];

	return !database->files[DATABASE_MAIN] && !database->files[DATABASE_JOURNAL] &&
	       (!log || (log->before->size == 0 && log->after.size == 0));
}

static int join_files(struct change_list *list, struct change *journal)
{
	struct database database;

	if (find_files(list, journal, &database) < 0)
		return -ENOMEM;
	if (!is_genuine(list, journal, database.files[DATABASE_MAIN]))
		return 0;

	const bool only_read = is_only_read(&database) && !journal->from;
	for (size_t i = 0; i < DATABASE_FILE_COUNT; i++)
		if (database.files[i] && database.files[i] != journal &&
		    loading_tie(list, journal, database.files[i]) < 0)
			return -ENOMEM;
	if (only_read)
		journal->kind = CHANGE_NONE;
	return 0;
}

int databases_join(struct change_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		struct change *change = list->records[i];

		if (change->path[database_length(change->path)] && change->kind != CHANGE_NONE &&
		    S_ISREG(change_mode(change)) && join_files(list, change) < 0)
			return -ENOMEM;
	}
	return 0;
}
