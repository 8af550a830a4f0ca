#include "journal/changes/shown.h"

#include <inttypes.h>
#include <string.h>

#include "journal/changes/shown_file.h"

/*
 * New content is known by its node's revision, which every write moves on. A hash would have to
 * read all of it, and to resist a session that looks for collisions.
 */
static struct shown_facts facts_of(const struct change *change)
{
	const struct change_side *after = &change->after;
	bool is_directory = S_ISDIR(change_mode(change));
	bool new_content =
		!is_directory && (change->kind == CHANGE_ADDED || change->kind == CHANGE_TYPE ||
				  (change->differs & DIFFERS_CONTENT));
	struct shown_facts facts;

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

/* ---- Recording ---- */

static void write_change(struct shown_writer *writer, const struct change *change)
{
	if (change->kind != CHANGE_NONE)
		shown_write(writer, &(struct shown_item){ facts_of(change).text, change->path,
							  change->from ?: "" });
}

static int record_revision(int session_fd, const struct change_list *list)
{
	scoped_shown_writer writer = { -1 };

	int r = shown_writer_open(session_fd, &writer);
	if (r < 0)
		return r;
	for (size_t i = 0; i < list->count; i++)
		write_change(&writer, list->records[i]);
	return shown_writer_save(&writer, shown_name(list->source.revision));
}

/* To see a file is to see the directories that were made for it. */
static void write_shown_now(struct shown_writer *writer, const struct change_list *list,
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
	scoped_shown_writer writer = { -1 };
	scoped_shown_reader earlier = { 0 };

	int r = shown ? shown_writer_open(session_fd, &writer) : -ENOMEM;
	if (r < 0)
		return r;
	write_shown_now(&writer, list, shown);
	(void)shown_reader_open(session_fd, shown_name(SHOWN_LAST), &earlier);
	for (struct shown_item item; shown_read(&earlier, &item);) {
		const struct change *change = find_change(list, &item);

		if (!(change && shown[change->index]) && !was_selected(&item, list, selection))
			shown_write(&writer, &item);
	}
	return shown_writer_save(&writer, shown_name(SHOWN_LAST));
}

int shown_record(int session_fd, const struct change_list *list, const struct selection *selection,
		 struct error *err)
{
	int r = record_revision(session_fd, list);
	if (r == 0 && selection)
		r = record_last(session_fd, list, selection);
	shown_drop_old_records(session_fd);
	return r < 0 ? error_set(err, r, "record what was shown: %m") : 0;
}

static void strike_selected(int session_fd, uint64_t revision, const struct change_list *list)
{
	scoped_shown_reader record = { 0 };
	scoped_shown_writer kept = { -1 };

	if (shown_reader_open(session_fd, shown_name(revision), &record) < 0 ||
	    shown_writer_open(session_fd, &kept) < 0)
		return;
	for (struct shown_item item; shown_read(&record, &item);) {
		const struct change *change = find_change(list, &item);

		if (!(change && change->selected))
			shown_write(&kept, &item);
	}
	(void)shown_writer_save(&kept, shown_name(revision));
}

void shown_forget(int session_fd, const struct change_list *list)
{
	scoped(shown_revisions_free) struct shown_revisions revisions = { 0 };

	shown_revisions_read(session_fd, &revisions);
	for (size_t i = 0; i < revisions.count; i++)
		strike_selected(session_fd, revisions.items[i], list);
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
	scoped_shown_reader record = { 0 };

	int r = shown_reader_open(session_fd, shown_name(SHOWN_LAST), &record);
	for (struct shown_item item; shown_read(&record, &item);) {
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

static int compare_record(struct shown_reader *record, uint64_t revision,
			  const struct change_list *list, const struct selection *selection,
			  struct error *err)
{
	scoped_free bool *seen = calloc(list->count + 1, sizeof(bool));

	if (!seen)
		return error_no_memory(err);
	for (struct shown_item item; shown_read(record, &item);) {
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
	scoped_shown_reader record = { 0 };

	int r = shown_reader_open(session_fd, shown_name(revision), &record);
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
