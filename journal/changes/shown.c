/*
 * The directory "shown" holds a file for each revision, named by its number, and "last". A file is
 * FORMAT_LINE, three strings for each change, and one NUL. Each string ends in a NUL: the change's
 * facts, its path, and its `from` or nothing. Beside a revision's file, "conflicts-NUMBER" has
 * the same form, with the stamp of each conflict that was shown as its facts.
 */
#include "journal/changes/shown.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/number.h"
#include "base/path.h"
#include "base/tree.h"

#define DIRECTORY "shown"
#define LAST "last"
#define FORMAT_LINE "scratchfs shown 1\n"

/* Facts start with three characters that are read back. The rest is only compared. */
enum {
	FACT_IGNORED,
	FACT_KIND,
	FACT_IS_DIRECTORY,
	FACTS_SIZE_MIN,
};

struct facts {
	char text[128];
};

struct shown_item {
	const char *facts, *path, *from;
};

struct file_name {
	char text[32];
};

static struct file_name name_of(uint64_t revision)
{
	struct file_name name = { LAST };

	if (revision != SHOWN_LAST)
		(void)snprintf(name.text, sizeof(name.text), "%" PRIu64, revision);
	return name;
}

static struct file_name conflicts_name_of(uint64_t revision)
{
	struct file_name name;

	(void)snprintf(name.text, sizeof(name.text), "conflicts-%" PRIu64, revision);
	return name;
}

/* 0 for a name that no record has. */
static uint64_t revision_of(const char *name)
{
	uint64_t revision;

	if (strcmp(name, LAST) == 0)
		return SHOWN_LAST;
	return number_parse(name, SHOWN_LAST - 1, &revision) ? revision : 0;
}

/*
 * New content is known by its node's revision, which every write moves on. A hash would have to
 * read all of it, and to resist a session that looks for collisions.
 */
static struct facts facts_of(const struct change *change)
{
	const struct change_side *after = &change->after;
	bool is_directory = S_ISDIR(change_mode(change));
	bool new_content =
		!is_directory && (change->kind == CHANGE_ADDED || change->kind == CHANGE_TYPE ||
				  (change->differs & DIFFERS_CONTENT));
	struct facts facts;

	(void)snprintf(facts.text, sizeof(facts.text),
		       "%d%d%d %x %o %u %u %" PRIu64 " %" PRIu64 " %" PRIu64,
		       change->ignored_length > 0, change->kind, is_directory, change->differs,
		       after->mode, after->uid, after->gid, after->xattrs,
		       new_content ? after->node : 0, new_content ? after->revision : 0);
	return facts;
}

/* The record that an item stands for: the only one at its path, or the one of C4's two. */
static const struct change *find_change(const struct change_list *list,
					const struct shown_item *item)
{
	const struct change *change = changes_find(list, item->path);

	if (change && change->index > 0 && item->facts[FACT_KIND] == '0' + CHANGE_DELETED) {
		const struct change *earlier = list->records[change->index - 1];

		if (strcmp(earlier->path, item->path) == 0)
			return earlier;
	}
	return change;
}

static bool was_selected(const struct shown_item *item, const struct change_list *list,
			 const struct selection *selection)
{
	const struct change change = {
		.path = item->path,
		.from = item->from[0] ? item->from : NULL,
		.after.mode = item->facts[FACT_IS_DIRECTORY] == '1' ? S_IFDIR : S_IFREG,
		.ignored_length = item->facts[FACT_IGNORED] == '1',
	};

	return selection_matches(selection, list, &change);
}

/* ---- Files ---- */

static int open_directory(int session_fd)
{
	return path_open(session_fd, DIRECTORY, O_RDONLY | O_DIRECTORY, 0);
}

/* A record can be as large as the change list, so it is never held in memory. */
struct record_writer {
	int dir_fd;
	FILE *file;
	struct file_name draft;
};

static void writer_close(struct record_writer *writer)
{
	if (writer->file) {
		(void)fclose(writer->file);
		(void)unlinkat(writer->dir_fd, writer->draft.text, 0);
	}
	close_fd_at(&writer->dir_fd);
}
#define scoped_record_writer scoped(writer_close) struct record_writer

static int open_stream(int dir_fd, const char *name, int flags, FILE **ret)
{
	scoped_fd fd = dir_fd < 0 ? dir_fd : path_open(dir_fd, name, flags, 0600);

	if (fd < 0)
		return fd;
	*ret = fdopen(fd, flags == O_RDONLY ? "r" : "w");
	if (!*ret)
		return negative_errno();
	(void)take_fd(&fd);
	return 0;
}

static int writer_open(int session_fd, struct record_writer *writer)
{
	(void)mkdirat(session_fd, DIRECTORY, 0700);
	writer->dir_fd = open_directory(session_fd);
	(void)snprintf(writer->draft.text, sizeof(writer->draft.text), "draft-%d", getpid());

	int r = open_stream(writer->dir_fd, writer->draft.text, O_WRONLY | O_CREAT | O_TRUNC,
			    &writer->file);
	if (r == 0)
		(void)fputs(FORMAT_LINE, writer->file);
	return r;
}

/* A failure shows when the record is saved. */
static void write_item(const struct record_writer *writer, const struct shown_item *item)
{
	(void)fprintf(writer->file, "%s%c%s%c%s%c", item->facts, 0, item->path, 0, item->from, 0);
}

static void write_change(const struct record_writer *writer, const struct change *change)
{
	if (change->kind != CHANGE_NONE)
		write_item(writer, &(struct shown_item){ facts_of(change).text, change->path,
							 change->from ?: "" });
}

/* Not synced: a record that a crash cuts short is seen to be damaged. */
static int writer_save(struct record_writer *writer, struct file_name name)
{
	if (fputc('\0', writer->file) == EOF || fflush(writer->file) == EOF ||
	    ferror(writer->file) ||
	    renameat(writer->dir_fd, writer->draft.text, writer->dir_fd, name.text) < 0)
		return negative_errno();
	(void)fclose(take_ptr(writer->file));
	return 0;
}

/* A zeroed struct has no items. */
struct record_reader {
	FILE *file;
	char *strings[3];
	size_t capacities[3];
	bool is_whole; /* it has been read to its proper end */
};

static void reader_close(struct record_reader *reader)
{
	if (reader->file)
		(void)fclose(take_ptr(reader->file));
	for (size_t i = 0; i < ARRAY_SIZE(reader->strings); i++)
		free(take_ptr(reader->strings[i]));
}
#define scoped_record_reader scoped(reader_close) struct record_reader

/* False at the record's end, and where it is damaged. The item lasts until the next call. */
static bool read_item(struct record_reader *reader, struct shown_item *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(reader->strings); i++) {
		const ssize_t size = reader->file
					     ? getdelim(&reader->strings[i], &reader->capacities[i],
							'\0', reader->file)
					     : -1;

		if (size <= 0 || reader->strings[i][size - 1] != '\0')
			return false;
		if (i == 0 && size == 1) {
			reader->is_whole = fgetc(reader->file) == EOF;
			return false;
		}
	}
	*ret = (struct shown_item){ reader->strings[0], reader->strings[1], reader->strings[2] };
	return strlen(ret->facts) >= FACTS_SIZE_MIN && ret->path[0] == '/';
}

/* Reads it through once, so that no part of a damaged record counts. */
static int reader_open(int session_fd, struct file_name name, struct record_reader *reader)
{
	scoped_fd dir_fd = open_directory(session_fd);
	char format[sizeof(FORMAT_LINE)];
	struct shown_item item;

	int r = open_stream(dir_fd, name.text, O_RDONLY, &reader->file);
	if (r < 0)
		return r;
	if (fgets(format, sizeof(format), reader->file) && strcmp(format, FORMAT_LINE) == 0)
		while (read_item(reader, &item))
			continue;
	if (reader->is_whole && fseek(reader->file, strlen(FORMAT_LINE), SEEK_SET) == 0)
		return 0;
	reader_close(reader);
	return -EBADMSG;
}

struct revisions {
	uint64_t *items; /* the latest first */
	size_t count, capacity;
};

static void revisions_free(struct revisions *revisions)
{
	free(revisions->items);
}

static int note_revision(const struct tree_entry *entry, void *context)
{
	struct revisions *revisions = context;
	uint64_t revision = revision_of(entry->name);
	size_t at = revisions->count;

	if (revision == 0)
		return TREE_SKIP;
	if (array_reserve(revisions->items, revisions->capacity, revisions->count + 1) < 0)
		return -ENOMEM;
	for (; at > 0 && revisions->items[at - 1] < revision; at--)
		revisions->items[at] = revisions->items[at - 1];
	revisions->items[at] = revision;
	revisions->count++;
	return 0;
}

static void drop_revision(int dir_fd, uint64_t revision)
{
	(void)unlinkat(dir_fd, name_of(revision).text, 0);
	(void)unlinkat(dir_fd, conflicts_name_of(revision).text, 0);
}

static void drop_old_records(int session_fd)
{
	scoped(revisions_free) struct revisions revisions = { 0 };
	scoped_fd dir_fd = open_directory(session_fd);
	size_t kept = 0;

	(void)tree_walk(session_fd, DIRECTORY, note_revision, &revisions);
	for (size_t i = 0; i < revisions.count; i++)
		if (revisions.items[i] != SHOWN_LAST && ++kept > SHOWN_REVISIONS_MAX)
			drop_revision(dir_fd, revisions.items[i]);
}

/* ---- Recording ---- */

static int record_revision(int session_fd, const struct change_list *list)
{
	scoped_record_writer writer = { -1 };

	int r = writer_open(session_fd, &writer);
	if (r < 0)
		return r;
	for (size_t i = 0; i < list->count; i++)
		write_change(&writer, list->records[i]);
	return writer_save(&writer, name_of(list->source.revision));
}

/* To see a file is to see the directories that were made for it. */
static void write_shown_now(const struct record_writer *writer, const struct change_list *list,
			    bool *shown)
{
	for (size_t i = list->count; i-- > 0;) {
		const struct change *change = list->records[i];

		shown[i] = shown[i] || change->selected;
		if (shown[i] && change->parent && change->parent->kind == CHANGE_ADDED)
			shown[change->parent->index] = true;
		if (shown[i])
			write_change(writer, change);
	}
}

static int record_last(int session_fd, const struct change_list *list,
		       const struct selection *selection)
{
	scoped_free bool *shown = calloc(list->count + 1, sizeof(bool));
	scoped_record_writer writer = { -1 };
	scoped_record_reader earlier = { 0 };

	int r = shown ? writer_open(session_fd, &writer) : -ENOMEM;
	if (r < 0)
		return r;
	write_shown_now(&writer, list, shown);
	(void)reader_open(session_fd, name_of(SHOWN_LAST), &earlier);
	for (struct shown_item item; read_item(&earlier, &item);) {
		const struct change *change = find_change(list, &item);

		if (!(change && shown[change->index]) && !was_selected(&item, list, selection))
			write_item(&writer, &item);
	}
	return writer_save(&writer, name_of(SHOWN_LAST));
}

int shown_record(int session_fd, const struct change_list *list, const struct selection *selection,
		 struct error *err)
{
	int r = record_revision(session_fd, list);
	if (r == 0 && selection)
		r = record_last(session_fd, list, selection);
	drop_old_records(session_fd);
	return r < 0 ? error_set(err, r, "record what was shown: %m") : 0;
}

static void strike_selected(int session_fd, uint64_t revision, const struct change_list *list)
{
	scoped_record_reader record = { 0 };
	scoped_record_writer kept = { -1 };

	if (reader_open(session_fd, name_of(revision), &record) < 0 ||
	    writer_open(session_fd, &kept) < 0)
		return;
	for (struct shown_item item; read_item(&record, &item);) {
		const struct change *change = find_change(list, &item);

		if (!(change && change->selected))
			write_item(&kept, &item);
	}
	(void)writer_save(&kept, name_of(revision));
}

void shown_forget(int session_fd, const struct change_list *list)
{
	scoped(revisions_free) struct revisions revisions = { 0 };

	(void)tree_walk(session_fd, DIRECTORY, note_revision, &revisions);
	for (size_t i = 0; i < revisions.count; i++)
		strike_selected(session_fd, revisions.items[i], list);
}

int shown_last(int session_fd, uint64_t *ret_revision)
{
	if (faccessat(session_fd, DIRECTORY "/" LAST, F_OK, 0) < 0)
		return negative_errno();
	*ret_revision = SHOWN_LAST;
	return 0;
}

/* ---- Comparing ---- */

/* Which paths are ignored may change without the session doing anything. */
static bool is_same(const struct shown_item *item, const struct change *change)
{
	return strcmp(item->facts + FACT_KIND, facts_of(change).text + FACT_KIND) == 0 &&
	       strcmp(item->from, change->from ?: "") == 0;
}

int shown_find_seen(int session_fd, const struct change_list *list, bool *seen)
{
	scoped_record_reader record = { 0 };

	int r = reader_open(session_fd, name_of(SHOWN_LAST), &record);
	for (struct shown_item item; read_item(&record, &item);) {
		const struct change *change = find_change(list, &item);

		if (change && is_same(&item, change))
			seen[change->index] = true;
	}
	return r;
}

static int refuse(struct error *err, const char *path, uint64_t revision)
{
	error_because(err, "changed_since_shown");
	if (revision == SHOWN_LAST)
		return error_set(err, ESTALE, "'%s' has changed, and has not been shown since",
				 path);
	return error_set(err, ESTALE, "'%s' has changed since revision %" PRIu64 " was shown", path,
			 revision);
}

static int compare_record(struct record_reader *record, uint64_t revision,
			  const struct change_list *list, const struct selection *selection,
			  struct error *err)
{
	scoped_free bool *seen = calloc(list->count + 1, sizeof(bool));

	if (!seen)
		return error_no_memory(err);
	for (struct shown_item item; read_item(record, &item);) {
		const struct change *change = find_change(list, &item);

		if (change && is_same(&item, change))
			seen[change->index] = true;
		else if (!(change && change->held && !change->selected) &&
			 was_selected(&item, list, selection))
			return refuse(err, item.path, revision);
	}
	for (size_t i = 0; i < list->count; i++)
		if (change_is_chosen(list->records[i]) && !seen[i])
			return refuse(err, list->records[i]->path, revision);
	return 0;
}

int shown_expect(int session_fd, uint64_t revision, const struct change_list *list,
		 const struct selection *selection, struct error *err)
{
	scoped_record_reader record = { 0 };

	int r = reader_open(session_fd, name_of(revision), &record);
	if (r == 0 || (r == -EBADMSG && revision == SHOWN_LAST))
		return compare_record(&record, revision, list, selection, err);
	if (revision == list->source.revision)
		return 0;
	if (r != -ENOENT && r != -EBADMSG)
		return error_set(err, r, "read what was shown: %m");

	error_because(err, "revision_not_shown");
	return error_set(err, ESTALE,
			 "the session is at revision %" PRIu64 ", and has no record of %" PRIu64,
			 list->source.revision, revision);
}

/* ---- Conflicts ---- */

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A stamp has no slash, so it and the path can be told apart again. */
static int add_key(struct string_list *keys, const char *path, const char *stamp)
{
	scoped_buffer key = { 0 };

	return buffer_printf(&key, "%s%s", stamp, path) == 0 && string_list_add(keys, key.data)
		       ? 0
		       : -ENOMEM;
}

int shown_conflicts_load(int session_fd, uint64_t revision, struct shown_conflicts *shown)
{
	scoped_record_reader record = { 0 };

	(void)reader_open(session_fd, conflicts_name_of(revision), &record);
	for (struct shown_item item; read_item(&record, &item);)
		if (add_key(&shown->keys, item.path, item.facts) < 0)
			return -ENOMEM;
	shown->loaded = shown->keys.count;
	if (shown->loaded > 0)
		qsort(shown->keys.items, shown->loaded, sizeof(char *), compare_strings);
	return 0;
}

bool shown_conflicts_have(const struct shown_conflicts *shown, const char *path, const char *stamp)
{
	scoped_buffer key = { 0 };

	return shown->loaded > 0 && buffer_printf(&key, "%s%s", stamp, path) == 0 &&
	       bsearch(&key.data, shown->keys.items, shown->loaded, sizeof(char *),
		       compare_strings);
}

int shown_conflicts_add(struct shown_conflicts *shown, const char *path, const char *stamp)
{
	return shown_conflicts_have(shown, path, stamp) ? 0 : add_key(&shown->keys, path, stamp);
}

int shown_conflicts_save(int session_fd, uint64_t revision, const struct shown_conflicts *shown)
{
	scoped_record_writer writer = { -1 };

	if (shown->keys.count == shown->loaded)
		return 0;

	int r = writer_open(session_fd, &writer);
	for (size_t i = 0; r == 0 && i < shown->keys.count; i++) {
		const char *key = shown->keys.items[i], *path = strchr(key, '/');
		struct facts stamp;

		(void)snprintf(stamp.text, sizeof(stamp.text), "%.*s", (int)(path - key), key);
		write_item(&writer, &(struct shown_item){ stamp.text, path, "" });
	}
	return r ?: writer_save(&writer, conflicts_name_of(revision));
}

void shown_conflicts_free(struct shown_conflicts *shown)
{
	string_list_free(&shown->keys);
}
