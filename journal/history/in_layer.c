/* Taking back what changed only a layer. The overlay does it, and asks here for merges of text. */
#include <string.h>

#include "journal/changes/text/merge.h"
#include "journal/commit/publish/journal.h"
#include "journal/commit/publish/settle.h"
#include "journal/history/undo.h"

/* A running session can write a file again while it is being merged. */
#define MERGE_ROUNDS_MAX 4

void undo_report_free(struct undo_report *report)
{
	string_list_free(&report->conflicts);
	string_list_free(&report->merged);
	string_list_free(&report->paths);
}

void undo_report_sort(struct undo_report *report)
{
	string_list_sort_unique(&report->conflicts);
	string_list_sort_unique(&report->merged);
	string_list_sort_unique(&report->paths);
}

/* Adds the answer to the amendment. Gives 1, or 0 if the edits cannot be merged. */
static int answer(const struct amend_finding *finding, struct buffer *amendment, struct error *err)
{
	scoped_buffer merged = { 0 };
	const struct amend_item item = { AMEND_MERGED, .path = finding->path, .content = &merged,
					 .expected = &finding->present };

	int r = merge_text(&finding->after, &finding->present, &finding->before, &merged, err);
	if (r != MERGE_CLEAN)
		return r < 0 ? r : 0;
	return amendment_add(amendment, &item) < 0 ? error_no_memory(err) : 1;
}

/* Returns how many merges it has answered. */
static int take_findings(const struct buffer *findings, uint64_t revision, bool may_merge,
			 struct buffer *amendment, struct undo_report *report, struct error *err)
{
	struct amend_finding finding;
	int answered = 0;

	for (size_t position = 0; amend_next_finding(findings, &position, &finding);) {
		struct string_list *list = &report->conflicts;

		int r = finding.kind == FINDING_TO_MERGE && may_merge
				? answer(&finding, amendment, err)
				: 0;
		if (r < 0)
			return r;
		answered += r;
		if (r > 0)
			list = &report->merged;
		if (finding.kind == FINDING_CHANGED)
			list = &report->paths;
		if (finding.kind == FINDING_LEFT_OUT)
			report->snapshot = amend_snapshot_name(revision);
		else if (!string_list_add(list, finding.path))
			return error_no_memory(err);
	}
	return answered;
}

static int negotiate(const struct commit_session *session, uint64_t revision,
		     struct buffer *amendment, struct undo_report *report, struct error *err)
{
	for (unsigned round = 1;; round++) {
		scoped_buffer findings = { 0 };

		int r = session->amend(session->context, amendment, &findings, err)
				?: take_findings(&findings, revision, round < MERGE_ROUNDS_MAX,
						 amendment, report, err);
		if (r < 0)
			return r;
		if (report->conflicts.count > 0) {
			error_because(err, "undo_conflict");
			return error_set(err, ETXTBSY, "later work in the session is in the way");
		}
		if (r == 0)
			return 0;
	}
}

static int check_held(const struct commit_session *session, uint64_t before, uint64_t after,
		      struct error *err)
{
	if (history_is_held(session, before) && (!after || history_is_held(session, after)))
		return 0;
	return error_set(err, ENOENT, "session '%s' no longer has the state to go back to",
			 session->name);
}

/* The journal of a revert lists the paths that it was limited to. */
static int list_entries(const struct commit_session *session, const struct history_entry *entry,
			struct buffer *amendment, struct error *err)
{
	scoped_script script = { 0 };
	scoped_fd fd = -1;

	if (history_open_entry(session->home_fd, entry->id, &fd, err) < 0 ||
	    journal_read(&(struct journal){ fd }, &script, err) < 0)
		return error_result(err);
	return settle_list_entries(&script, amendment) < 0 ? error_no_memory(err) : 0;
}

static int offer_snapshot(const struct commit_session *session, uint64_t revision,
			  struct undo_report *report, struct error *err)
{
	report->snapshot = amend_snapshot_name(revision);
	*err = (struct error){ 0 };
	if (session->set_snapshot(session->context, report->snapshot.text, revision, err) < 0)
		return error_result(err);
	error_because(err, "undiscard_conflict");
	return error_set(err, ETXTBSY,
			 "later work is in the way of what was discarded; snapshot '%s' has the "
			 "session as it was before the discard",
			 report->snapshot.text);
}

int undo_in_layer(const struct commit_session *session, const struct history_entry *entry,
		  const struct undo_options *options, struct undo_report *report, struct error *err)
{
	const enum amend_way strictly =
		entry->action == HISTORY_SYNC ? AMEND_BACK_FROM_SYNC : AMEND_BACK_STRICTLY;
	const struct amend_head head = {
		options->keep_later ? AMEND_BACK_LENIENTLY : strictly,
		options->only_try,
		entry->before,
		entry->after,
		history_undo_sequence(entry->id),
	};
	scoped_buffer amendment = { 0 };

	if (amendment_begin(&amendment, &head) < 0)
		return error_no_memory(err);
	if (check_held(session, entry->before, entry->after, err) < 0 ||
	    list_entries(session, entry, &amendment, err) < 0)
		return error_result(err);

	int r = negotiate(session, entry->before, &amendment, report, err);
	if (r == -ETXTBSY && options->keep_later && !options->only_try)
		return offer_snapshot(session, entry->before, report, err);
	return r < 0 || options->only_try ? r : history_remove(session->home_fd, entry->id, err);
}

static int list_paths(const struct undo_range *range, struct script *script)
{
	for (size_t i = 0; i < range->path_count; i++)
		if (!script_add_settlement(script, AMEND_ONLY, 0, range->paths[i]))
			return -ENOMEM;
	return 0;
}

static int revert(const struct commit_session *session, const struct undo_range *range,
		  const struct script *script, bool only_try, struct undo_report *report,
		  struct error *err)
{
	const struct amend_head head = { AMEND_BACK_STRICTLY, only_try, range->before,
					 range->after };
	scoped_buffer amendment = { 0 };

	if (amendment_begin(&amendment, &head) < 0 || settle_list_entries(script, &amendment) < 0)
		return error_no_memory(err);
	return negotiate(session, range->before, &amendment, report, err);
}

/* Undoing a revert does the work again, so its entry has the two revisions the other way round. */
int undo_revert(const struct commit_session *session, const struct undo_range *range,
		const char *label, const struct undo_options *options, struct undo_report *report,
		struct error *err)
{
	scoped_history_entry entry = { .action = HISTORY_REVERT,
				       .label = strdup(label),
				       .before = range->after,
				       .after = range->before };
	scoped_script script = { 0 };

	if (!entry.label || list_paths(range, &script) < 0)
		return error_no_memory(err);

	int r = revert(session, range, &script, true, report, err);
	if (r < 0 || options->only_try || report->paths.count == 0)
		return r;

	undo_report_sort(report);
	entry.count = report->paths.count;
	for (size_t i = 0; i < report->paths.count; i++)
		if (history_entry_add_path(&entry, report->paths.items[i]) < 0)
			return error_no_memory(err);
	if (history_note(session, &entry, &script, err) < 0)
		return error_result(err);

	r = revert(session, range, &script, false, report, err);
	if (r == -ETXTBSY)
		(void)history_remove(session->home_fd, entry.id, &(struct error){ 0 });
	else
		report->kept_as = entry.id;
	return r;
}
