#include "session/api/history/history.h"

#include <string.h>

#include "journal/commit/publish/commit_lock.h"
#include "session/api/changes/hold.h"

int history_note_discarded(const struct session *session, struct history_entry *entry,
			   struct error *err)
{
	const struct commit_session target = commit_session_without_layer(session);
	scoped_fd lock_fd = -1;

	entry->action = HISTORY_DISCARD;
	entry->whole_session = true;
	entry->time_ns = session->discarded_ns | 1;
	return commit_lock_take(session->home_fd, &lock_fd, err)
		       ?: history_note(&target, entry, NULL, err);
}

static bool is_discard_of(const struct history_entry *entry, const struct session *session)
{
	return entry->whole_session && entry->time_ns == session->discarded_ns &&
	       strcmp(entry->session_id, session->id) == 0;
}

/* A session may have been discarded by an earlier release, by gc, or on a full disk. */
static bool note_unlisted(const struct history *history, const struct session_list *discarded)
{
	bool any = false;

	for (size_t i = 0; i < discarded->count; i++) {
		scoped_history_entry entry = { 0 };
		bool is_listed = false;

		for (size_t j = 0; !is_listed && j < history->count; j++)
			is_listed = is_discard_of(&history->entries[j], discarded->items[i]);
		if (!is_listed)
			any |= history_note_discarded(discarded->items[i], &entry,
						      &(struct error){ 0 }) == 0;
	}
	return any;
}

static const struct session *find(const struct session_list *list, const char *id)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i]->id, id) == 0)
			return list->items[i];
	return NULL;
}

/* What changed only a layer goes with its session. */
static bool still_applies(const struct history_entry *entry, const struct session_list *live,
			  const struct session_list *discarded)
{
	const struct session *shelved = find(discarded, entry->session_id);

	if (entry->whole_session)
		return shelved && is_discard_of(entry, shelved);
	return history_entry_is_published(entry) || shelved || find(live, entry->session_id);
}

static bool is_wanted(const struct history_entry *entry, const struct history_request *request)
{
	if (request->workspace && strcmp(entry->workspace, request->workspace) != 0)
		return false;
	return !request->session || strcmp(entry->session_name, request->session) == 0 ||
	       strcmp(entry->session_id, request->session) == 0;
}

int api_history(const struct history_request *request, struct history *result, struct error *err)
{
	scoped_session_list live = { 0 }, discarded = { 0 };
	scoped_fd home_fd = -1;
	size_t kept = 0;

	int r = session_open_home(&home_fd, err);
	if (r < 0 || home_fd < 0)
		return r;
	if (session_list(SESSIONS_LIVE, request->workspace, &live, err) < 0 ||
	    session_list(SESSIONS_DISCARDED, request->workspace, &discarded, err) < 0 ||
	    hold_migrate(&live, err) < 0 || hold_migrate(&discarded, err) < 0 ||
	    history_load(home_fd, result, err) < 0)
		return error_result(err);
	if (note_unlisted(result, &discarded)) {
		history_free(result);
		if (history_load(home_fd, result, err) < 0)
			return error_result(err);
	}

	for (size_t i = 0; i < result->count; i++) {
		struct history_entry *entry = &result->entries[i];

		if (entry->action == HISTORY_DAMAGED ||
		    (is_wanted(entry, request) && still_applies(entry, &live, &discarded)))
			result->entries[kept++] = *entry;
		else
			history_entry_free(entry);
	}
	result->count = kept;
	return 0;
}

int64_t api_last_commit_ns(const struct session *session)
{
	const struct history_request request = { session->workspace, session->id };
	scoped_history history = { 0 };

	if (api_history(&request, &history, &(struct error){ 0 }) < 0)
		return 0;
	return history_last_commit_ns(&history, session->id);
}
