/*
 * The directory "shown" holds a file for each revision, named by its number, and "last". A file is
 * FORMAT_LINE, three strings for each change, and one NUL. Each string ends in a NUL: the change's
 * facts, its path, and its `from` or nothing. Beside a revision's file, "conflicts-NUMBER" has
 * the same form, with the stamp of each conflict that was shown as its facts.
 */
#include "journal/changes/shown.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/io.h"
#include "base/number.h"
#include "base/path.h"
#include "base/tree.h"

#define DIRECTORY "shown"
#define LAST "last"
#define FORMAT_LINE "scratchfs shown 1\n"
#define RECORD_BYTES_MAX (3 * CHANGES_PATH_BYTES_MAX)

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

static int add_item(struct buffer *record, const struct shown_item *item)
{
	if (buffer_add(record, item->facts, strlen(item->facts) + 1) < 0 ||
	    buffer_add(record, item->path, strlen(item->path) + 1) < 0)
		return -ENOMEM;
	return buffer_add(record, item->from, strlen(item->from) + 1);
}

static int add_change(struct buffer *record, const struct change *change)
{
	if (change->kind == CHANGE_NONE)
		return 0;
	return add_item(record, &(struct shown_item){ facts_of(change).text, change->path,
						      change->from ?: "" });
}

/* Steps through a record. False at its end, and where it is damaged. */
static bool next_item(const struct buffer *record, size_t *position, struct shown_item *ret)
{
	const char **strings[] = { &ret->facts, &ret->path, &ret->from };
	size_t at = *position;

	for (size_t i = 0; i < 3; i++) {
		if (at >= record->size)
			return false;
		*strings[i] = record->data + at;
		at += strlen(*strings[i]) + 1;
	}
	if (strlen(ret->facts) < FACTS_SIZE_MIN || ret->path[0] != '/')
		return false;
	*position = at;
	return true;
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

/* Not synced: a record that a crash cuts short is seen to be damaged. */
static int save_record(int session_fd, struct file_name name, const struct buffer *items)
{
	scoped_fd dir_fd = open_directory(session_fd);
	struct file_name draft;

	if (dir_fd < 0)
		return dir_fd;
	(void)snprintf(draft.text, sizeof(draft.text), "draft-%d", getpid());

	scoped_fd fd = path_open(dir_fd, draft.text, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	int r = fd < 0 ? fd : io_write(fd, FORMAT_LINE, strlen(FORMAT_LINE));
	if (r == 0)
		r = io_write(fd, items->data ?: "", items->size + 1);
	if (r == 0 && renameat(dir_fd, draft.text, dir_fd, name.text) < 0)
		r = negative_errno();
	if (r < 0)
		(void)unlinkat(dir_fd, draft.text, 0);
	return r;
}

/* Leaves only the items in `record`. */
static int load_record(int session_fd, struct file_name name, struct buffer *record)
{
	scoped_fd dir_fd = open_directory(session_fd);
	scoped_fd fd = dir_fd < 0 ? dir_fd : path_open(dir_fd, name.text, O_RDONLY, 0);
	char format[sizeof(FORMAT_LINE)] = "";
	size_t position = 0;
	struct shown_item item;

	if (fd < 0)
		return fd;
	if (io_read(fd, format, strlen(FORMAT_LINE)) < 0 || strcmp(format, FORMAT_LINE) != 0)
		return -EBADMSG;

	int r = io_read_all(fd, RECORD_BYTES_MAX, record);
	if (r < 0)
		return r;
	while (next_item(record, &position, &item))
		continue;
	if (position + 1 != record->size || record->data[position] != '\0')
		return -EBADMSG;
	buffer_truncate(record, position);
	return 0;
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
	scoped_buffer items = { 0 };

	for (size_t i = 0; i < list->count; i++)
		if (add_change(&items, list->records[i]) < 0)
			return -ENOMEM;
	return save_record(session_fd, name_of(list->source.revision), &items);
}

/* To see a file is to see the directories that were made for it. */
static int add_shown_now(struct buffer *items, const struct change_list *list, bool *shown)
{
	for (size_t i = list->count; i-- > 0;) {
		const struct change *change = list->records[i];

		shown[i] = shown[i] || change->selected;
		if (shown[i] && change->parent && change->parent->kind == CHANGE_ADDED)
			shown[change->parent->index] = true;
		if (shown[i] && add_change(items, change) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int record_last(int session_fd, const struct change_list *list,
		       const struct selection *selection)
{
	scoped_free bool *shown = calloc(list->count + 1, sizeof(bool));
	scoped_buffer earlier = { 0 };
	scoped_buffer items = { 0 };
	struct shown_item item;

	if (!shown || add_shown_now(&items, list, shown) < 0)
		return -ENOMEM;
	if (load_record(session_fd, name_of(SHOWN_LAST), &earlier) < 0)
		buffer_truncate(&earlier, 0);
	for (size_t position = 0; next_item(&earlier, &position, &item);) {
		const struct change *change = find_change(list, &item);

		if (!(change && shown[change->index]) && !was_selected(&item, list, selection) &&
		    add_item(&items, &item) < 0)
			return -ENOMEM;
	}
	return save_record(session_fd, name_of(SHOWN_LAST), &items);
}

int shown_record(int session_fd, const struct change_list *list, const struct selection *selection,
		 struct error *err)
{
	(void)mkdirat(session_fd, DIRECTORY, 0700);

	int r = record_revision(session_fd, list);
	if (r == 0 && selection)
		r = record_last(session_fd, list, selection);
	drop_old_records(session_fd);
	return r < 0 ? error_set(err, r, "record what was shown: %m") : 0;
}

static void strike_selected(int session_fd, uint64_t revision, const struct change_list *list)
{
	scoped_buffer record = { 0 };
	scoped_buffer kept = { 0 };
	struct shown_item item;

	if (load_record(session_fd, name_of(revision), &record) < 0)
		return;
	for (size_t position = 0; next_item(&record, &position, &item);) {
		const struct change *change = find_change(list, &item);

		if (!(change && change->selected) && add_item(&kept, &item) < 0)
			return;
	}
	if (kept.size < record.size)
		(void)save_record(session_fd, name_of(revision), &kept);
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

static int refuse(struct error *err, const char *path, uint64_t revision)
{
	error_because(err, "changed_since_shown");
	if (revision == SHOWN_LAST)
		return error_set(err, ESTALE, "'%s' has changed, and has not been shown since",
				 path);
	return error_set(err, ESTALE, "'%s' has changed since revision %" PRIu64 " was shown", path,
			 revision);
}

static int compare_record(const struct buffer *record, uint64_t revision,
			  const struct change_list *list, const struct selection *selection,
			  struct error *err)
{
	scoped_free bool *seen = calloc(list->count + 1, sizeof(bool));
	struct shown_item item;

	if (!seen)
		return error_no_memory(err);
	for (size_t position = 0; next_item(record, &position, &item);) {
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
	scoped_buffer record = { 0 };
	int r = load_record(session_fd, name_of(revision), &record);

	if (r == -EBADMSG && revision == SHOWN_LAST) {
		buffer_truncate(&record, 0);
		r = 0;
	}
	if (r == 0)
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

static int compare_items(const void *left, const void *right)
{
	const struct shown_item *a = left, *b = right;

	return strcmp(a->path, b->path) ?: strcmp(a->facts, b->facts);
}

int shown_conflicts_load(int session_fd, uint64_t revision, struct shown_conflicts *shown)
{
	size_t capacity = 0;
	struct shown_item item;

	if (load_record(session_fd, conflicts_name_of(revision), &shown->record) < 0)
		buffer_truncate(&shown->record, 0);
	for (size_t position = 0; next_item(&shown->record, &position, &item);) {
		if (array_reserve(shown->items, capacity, shown->count + 1) < 0)
			return -ENOMEM;
		shown->items[shown->count++] = item;
	}
	if (shown->count > 0)
		qsort(shown->items, shown->count, sizeof(item), compare_items);
	return 0;
}

bool shown_conflicts_have(const struct shown_conflicts *shown, const char *path, const char *stamp)
{
	const struct shown_item key = { stamp, path };

	return shown->count > 0 &&
	       bsearch(&key, shown->items, shown->count, sizeof(key), compare_items);
}

int shown_conflicts_add(struct shown_conflicts *shown, const char *path, const char *stamp)
{
	if (shown_conflicts_have(shown, path, stamp))
		return 0;
	return add_item(&shown->added, &(struct shown_item){ stamp, path, "" });
}

int shown_conflicts_save(int session_fd, uint64_t revision, struct shown_conflicts *shown)
{
	if (shown->added.size == 0)
		return 0;
	(void)mkdirat(session_fd, DIRECTORY, 0700);
	return buffer_add(&shown->added, shown->record.data ?: "", shown->record.size)
		       ?: save_record(session_fd, conflicts_name_of(revision), &shown->added);
}

void shown_conflicts_free(struct shown_conflicts *shown)
{
	buffer_free(&shown->record);
	buffer_free(&shown->added);
	free(shown->items);
}
