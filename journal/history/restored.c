#include "journal/history/restored.h"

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

int restored_note(const struct commit_session *session, const struct change_source *source,
		  struct history_entry *entry, struct error *err)
{
	/* The entry matters more than its list of paths. */
	(void)describe(*source, entry, &(struct error){ 0 });

	return history_note(session, entry, NULL, err);
}
