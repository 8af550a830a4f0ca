#include "session/api/history/undo.h"

#include <inttypes.h>
#include <string.h>

#include "journal/commit/publish/commit_lock.h"
#include "session/api/changes/hold.h"
#include "session/api/changes/review.h"
#include "session/state/memory.h"

void undo_result_free(struct undo_result *result)
{
	history_entry_free(&result->entry);
	undo_report_free(&result->report);
}

/* ---- Choosing ---- */

static int refuse_damaged(const struct history_entry *entry, struct error *err)
{
	error_because(err, "history_damaged");
	return error_set(err, EBADMSG, "entry %" PRIu64 " of the history is damaged", entry->id);
}

static void take_entry(struct history_entry *entry, struct undo_result *result)
{
	history_entry_free(&result->entry);
	result->entry = *entry;
	*entry = (struct history_entry){ 0 };
}

static int refuse_unknown(const struct undo_request *request, struct error *err)
{
	error_because(err, request->id ? "no_such_entry" : "no_commit");
	if (request->id)
		return error_set(err, ENOENT, "the history of '%s' has no entry %" PRIu64,
				 request->among.workspace, request->id);
	if (request->among.session)
		return error_set(err, ENOENT, "there is no commit to undo from session '%s'",
				 request->among.session);
	return error_set(err, ENOENT, "there is no commit to undo in '%s'",
			 request->among.workspace);
}

/* A damaged entry may have been the latest commit, so none before it is taken for that. */
static int choose(const struct undo_request *request, struct undo_result *result, struct error *err)
{
	scoped_history history = { 0 };

	if (api_history(&request->among, &history, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < history.count; i++) {
		struct history_entry *entry = &history.entries[i];

		if (request->id && entry->id != request->id)
			continue;
		if (entry->action == HISTORY_DAMAGED)
			return refuse_damaged(entry, err);
		if (request->id || entry->action == HISTORY_COMMIT) {
			take_entry(entry, result);
			return 0;
		}
	}
	return refuse_unknown(request, err);
}

/* ---- Taking an entry back ---- */

/* What an undo works on. Without a layer, it has only the commit lock. */
struct subject {
	struct session *session; /* NULL if it is gone */
	struct session_hold hold;
	struct layer *layer;
	int home_fd;
	struct commit_session target;
};

static void subject_close(struct subject *subject)
{
	layer_close(subject->layer);
	hold_release(&subject->hold);
	session_close(subject->session);
	close_fd_at(&subject->home_fd);
}

static bool means_no_layer(int result)
{
	return result == -ENOENT || result == -ELOST || result == -EBADMSG;
}

static int subject_open(struct subject *subject, const struct history_entry *entry,
			struct error *err)
{
	int r = hold_find_session(entry->session_id, &subject->session, err)
			?: hold_take_layer(&subject->hold, subject->session, &subject->layer, err);
	if (r == 0) {
		subject->target = layer_commit_session(subject->layer);
		return 0;
	}
	if (!means_no_layer(r) || !history_entry_is_published(entry))
		return r;

	hold_release(&subject->hold);
	*err = (struct error){ 0 };
	if (session_open_home(&subject->home_fd, err) < 0)
		return error_result(err);
	subject->target = (struct commit_session){ subject->home_fd, -1, entry->session_id,
						   entry->session_name, entry->workspace };
	return commit_lock_take_clean(subject->home_fd, &subject->hold.commit_lock_fd, err);
}

static bool has_entry(const struct history *history, uint64_t id)
{
	for (size_t i = 0; i < history->count; i++)
		if (history->entries[i].id == id)
			return true;
	return false;
}

static int take_back(const struct undo_request *request, bool keep_later,
		     struct undo_result *result, struct error *err)
{
	scoped(subject_close) struct subject subject = { .hold = NO_HOLD, .home_fd = -1 };
	const struct history_entry *entry = &result->entry;
	scoped_history history = { 0 };

	if (subject_open(&subject, entry, err) < 0 ||
	    history_load(subject.target.home_fd, &history, err) < 0)
		return error_result(err);
	if (!has_entry(&history, entry->id))
		return error_set(err, ENOENT, "another command has just taken that back");

	const struct undo_options options = {
		.only_try = request->dry_run,
		.allow_missing = request->allow_missing,
		.keep_later = keep_later,
		.is_kept = !subject.layer || subject.session->discarded_ns,
		.progress = request->start_writing ? request->start_writing(request->context)
						   : (struct progress){ 0 },
	};
	const bool is_published = history_entry_is_published(entry);
	int r = is_published
			? undo_published(&subject.target, &history, entry, &options,
					 &result->report, err)
			: undo_in_layer(&subject.target, entry, &options, &result->report, err);
	undo_report_sort(&result->report);
	if (r < 0 || options.only_try || !subject.layer)
		return r;

	audit_changes(subject.session,
		      entry->action == HISTORY_DISCARD ? AUDIT_UNDISCARD : AUDIT_UNDO, entry->count,
		      &result->untidy);
	(void)history_release(&subject.target, false, &result->untidy);
	return 0;
}

static int undiscard_session(struct session *session, struct undo_result *result, struct error *err)
{
	const struct audit_event event = { AUDIT_UNDISCARD, session->workspace,
					   "the whole session" };

	if (session_undiscard(session, err) < 0)
		return error_result(err);
	(void)audit_note(session->dir_fd, &event, &result->untidy);
	return 0;
}

static int take_back_whole(bool dry_run, struct undo_result *result, struct error *err)
{
	scoped_session *session = NULL;

	if (hold_find_session(result->entry.session_id, &session, err) < 0)
		return error_result(err);
	return dry_run || !session->discarded_ns ? 0 : undiscard_session(session, result, err);
}

int api_undo(const struct undo_request *request, struct undo_result *result, struct error *err)
{
	const struct history_entry *entry = &result->entry;

	if (choose(request, result, err) < 0)
		return error_result(err);
	if (request->expect && entry->before >= request->expect) {
		error_because(err, "undo_unreviewed");
		return error_set(err, ERANGE,
				 "'%s' has been committed since revision %" PRIu64 " was shown",
				 entry->session_name, request->expect);
	}
	if (entry->whole_session)
		return take_back_whole(request->dry_run, result, err);
	return take_back(request, false, result, err);
}

/* ---- undiscard ---- */

/* The shelf is asked itself, since a full disk may have left a discarded session with no entry. */
static int find_discarded(const struct history_request *among, struct session **ret,
			  struct error *err)
{
	scoped_session_list list = { 0 };

	if (session_list(SESSIONS_DISCARDED, among->workspace, &list, err) < 0)
		return error_result(err);
	for (size_t i = 0; !*ret && i < list.count; i++)
		if (session_matches(list.items[i], among->session))
			*ret = take_ptr(list.items[i]);
	return 0;
}

static int describe_whole(const struct session *session, struct history_entry *entry)
{
	*entry = (struct history_entry){
		.action = HISTORY_DISCARD,
		.time_ns = session->discarded_ns,
		.workspace = strdup(session->workspace),
		.session_id = strdup(session->id),
		.session_name = strdup(session->name),
		.whole_session = true,
	};
	return entry->workspace && entry->session_id && entry->session_name ? 0 : -ENOMEM;
}

int api_undiscard(const struct history_request *among, struct undo_result *result,
		  struct error *err)
{
	scoped_history history = { 0 };
	scoped_session *session = NULL;

	if (api_history(among, &history, err) < 0 || find_discarded(among, &session, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < history.count; i++) {
		struct history_entry *entry = &history.entries[i];

		if (entry->action != HISTORY_DISCARD || entry->whole_session)
			continue;
		if (session && session->discarded_ns > entry->time_ns)
			break;
		take_entry(entry, result);
		return take_back(&(struct undo_request){ 0 }, true, result, err);
	}
	if (!session) {
		error_because(err, "no_discard");
		return error_set(err, ENOENT, "there is no discard to take back");
	}
	if (describe_whole(session, &result->entry) < 0)
		return error_no_memory(err);
	return undiscard_session(session, result, err);
}

/* ---- revert ---- */

int api_revert(struct session *session, const struct revert_request *request,
	       struct undo_result *result, struct error *err)
{
	const struct undo_options options = { .only_try = request->dry_run };
	struct undo_range range = request->range;
	scoped_session_hold hold = NO_HOLD;
	scoped_layer *layer = NULL;

	if (hold_take_layer(&hold, session, &layer, err) < 0)
		return error_result(err);
	range.after = range.after ?: layer->revision;

	const struct commit_session target = layer_commit_session(layer);
	int r = undo_revert(&target, &range, request->label, &options, &result->report, err);
	undo_report_sort(&result->report);
	if (r < 0 || request->dry_run)
		return r;
	audit_changes(session, AUDIT_UNDO, result->report.paths.count, &result->untidy);
	(void)history_tidy(&target, &result->untidy);
	return 0;
}
