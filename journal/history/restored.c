#include "journal/history/restored.h"

#include <string.h>

static int describe(struct change_source source, struct history_entry *entry, struct error *err)
{
	scoped_changes *changes = NULL;

	source.revision = entry->after;
	source.since = entry->before;
	if (changes_load(&source, &changes, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < changes->count; i++) {
		const struct change *change = changes->records[i];

		if (change->kind == CHANGE_NONE || change->place != PLACE_WORKSPACE)
			continue;
		entry->count++;
		if (history_entry_add_path(entry, change->path) < 0)
			return error_no_memory(err);
	}
	return 0;
}

static int newest_first(const void *a, const void *b)
{
	const int64_t x = (*(struct change *const *)a)->after.mtime_ns;
	const int64_t y = (*(struct change *const *)b)->after.mtime_ns;

	return (x < y) - (x > y);
}

static int list_touches(struct change_list *changes, struct buffer *amendment)
{
	scoped_free struct change **files = calloc(changes->count + 1, sizeof(struct change *));
	size_t count = 0;
	int r = files ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < changes->count; i++) {
		struct change *change = changes->records[i];

		if (change->kind != CHANGE_NONE && S_ISREG(change->after.mode) &&
		    change->after.stored && change->place == PLACE_WORKSPACE &&
		    changes_git_length(changes, change->path) == 0)
			files[count++] = change;
	}
	if (count > 1)
		qsort(files, count, sizeof(struct change *), newest_first);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = amendment_add(amendment,
				  &(struct amend_item){ AMEND_TOUCH, .dir = files[i]->after.dir,
							.name = files[i]->after.name });
	return r;
}

/*
 * The host shows products that a later state of the session built. So the session's files get the
 * present time, in reverse order, which also keeps its own earlier products from looking new.
 */
static int outdate_products(const struct commit_session *session,
			    const struct change_source *source, struct error *err)
{
	scoped_buffer amendment = { 0 }, findings = { 0 };
	scoped_changes *changes = NULL;

	if (changes_load(source, &changes, err) < 0)
		return error_result(err);
	if (amendment_begin(&amendment, &(struct amend_head){ .revision = source->revision }) < 0 ||
	    list_touches(changes, &amendment) < 0)
		return error_no_memory(err);
	return session->amend(session->context, &amendment, &findings, err);
}

static bool has_committed_since(const struct history *history, const struct history_entry *restore)
{
	for (const struct history_entry *entry = history->entries;
	     entry < history->entries + history->count; entry++)
		if (entry->action == HISTORY_COMMIT && entry->before >= restore->after &&
		    strcmp(entry->session_id, restore->session_id) == 0)
			return true;
	return false;
}

int restored_note(const struct commit_session *session, const struct change_source *source,
		  struct history_entry *entry, struct error *err)
{
	scoped_history history = { 0 };

	/* The entry matters more than its list of paths. */
	(void)describe(*source, entry, &(struct error){ 0 });

	if (history_note(session, entry, NULL, err) < 0 ||
	    history_load(session->home_fd, &history, err) < 0)
		return error_result(err);
	return has_committed_since(&history, entry) ? outdate_products(session, source, err) : 0;
}
