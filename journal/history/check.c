#include "journal/history/check.h"

#include <inttypes.h>
#include <string.h>

#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/commits.h"
#include "journal/commit/publish/history.h"
#include "journal/commit/publish/journal.h"
#include "journal/commit/publish/repositories.h"
#include "journal/commit/publish/undo_data.h"

static bool needs_journal(const struct history_entry *entry)
{
	return history_entry_is_published(entry) ||
	       (entry->action == HISTORY_DISCARD && !entry->whole_session);
}

static int check_entry(int home_fd, const struct history_entry *entry, struct error *err)
{
	scoped_buffer repositories = { 0 };
	scoped_script script = { 0 };
	scoped_fd fd = -1;

	if (entry->action == HISTORY_DAMAGED)
		return error_set(err, EBADMSG, "its description is damaged");
	if (history_open_entry(home_fd, entry->id, &fd, err) < 0)
		return error_result(err);

	struct journal journal = { fd };
	if (journal_read(&journal, &script, err) < 0)
		return error_result(err);
	if (needs_journal(entry) && journal.state != JOURNAL_SETTLED)
		return error_set(err, EBADMSG, "its journal is missing");
	if (history_entry_is_published(entry) && !script.is_kept &&
	    repositories_load(fd, &repositories, err) < 0)
		return error_result(err);
	return undo_data_check(fd, &script, err);
}

static int set_aside(int home_fd, uint64_t id, struct buffer *place, struct error *err)
{
	const struct kept_name name = commits_kept_name();
	scoped_fd commits_fd = -1;

	int r = commits_make(home_fd, COMMITS_DIR, &commits_fd)
			?: buffer_printf(place, COMMITS_DIR "/%s", name.text);
	if (r < 0)
		return error_set(err, r, "make a directory in the store: %m");
	return history_withdraw(home_fd, id, commits_fd, name.text, err);
}

/* Fills `place` if the entry is damaged. */
static int examine(int home_fd, const struct history_entry *entry, bool repair,
		   struct buffer *place, struct error *err)
{
	int r = check_entry(home_fd, entry, err);

	if (r != -EBADMSG)
		return r < 0 ? error_wrap(err, "check entry %" PRIu64 " of the history", entry->id)
			     : 0;
	*err = (struct error){ 0 };
	if (repair)
		return set_aside(home_fd, entry->id, place, err);
	return buffer_printf(place, HISTORY_DIR "/%" PRIu64, entry->id) < 0 ? error_no_memory(err)
									    : 0;
}

int history_check(int home_fd, const char *workspace, bool repair, history_damage_visitor *visit,
		  void *context, struct error *err)
{
	scoped_history history = { 0 };
	scoped_fd lock_fd = -1;
	int count = 0;

	if (commit_lock_take(home_fd, &lock_fd, err) < 0 ||
	    history_load(home_fd, &history, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < history.count; i++) {
		const struct history_entry *entry = &history.entries[i];
		scoped_buffer place = { 0 };

		if (entry->workspace && strcmp(entry->workspace, workspace) != 0)
			continue;
		count++;
		if (examine(home_fd, entry, repair, &place, err) < 0 ||
		    (place.data && visit(context, place.data, err) < 0))
			return error_result(err);
	}
	return count;
}
