#include "session/api/history/discard.h"

#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "journal/changes/shown.h"
#include "session/api/changes/numbered.h"
#include "session/api/history/history.h"

void discard_result_close(struct discard_result *result)
{
	for (size_t i = 0; i < result->outside_count; i++) {
		free(result->outside[i].path);
		free(result->outside[i].name);
	}
	free(result->outside);
	review_close(&result->review);
	hold_release(&result->hold);
}

/* ---- Outside the workspace ---- */

/* Under the home directory. Programs fill these again by themselves. */
static const char *const caches[] = {
	"/.cache",
	"/.npm",
	"/.cargo/registry",
	"/.cargo/git",
	"/go/pkg",
	"/.m2/repository",
	"/.gradle/caches",
	"/.nuget/packages",
	"/.yarn/berry/cache",
	"/.pnpm-store",
	"/.local/share/pnpm/store",
	"/.bun/install/cache",
};

static bool is_cache(const struct change_list *list, const struct change *change)
{
	if (!list->home || !path_is_within(change->path, list->home))
		return path_is_within(change->path, "/var/cache");

	const char *rest = change->path + strlen(list->home);
	for (size_t i = 0; i < ARRAY_SIZE(caches); i++)
		if (path_is_within(rest, caches[i]) || (*rest && path_is_within(caches[i], rest)))
			return true;
	return false;
}

static int gather_outside(const struct change_list *list, struct folds *folds)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];

		if (!change_is_chosen(change) || change->place != PLACE_OUTSIDE ||
		    is_cache(list, change))
			continue;

		const struct fold fold = fold_of(list, change);
		if (folds_add(folds, &fold) < 0)
			return -ENOMEM;
	}
	folds_sort(folds);
	return 0;
}

static int name_outside(struct discard_result *result, struct error *err)
{
	const struct change_list *list = result->review.list;
	scoped(folds_free) struct folds folds = { 0 };

	if (gather_outside(list, &folds) < 0 ||
	    !(result->outside = calloc(folds.count + 1, sizeof(*result->outside))))
		return error_no_memory(err);
	for (const struct fold *fold = folds.items; fold < folds.items + folds.count; fold++) {
		struct discard_place *place = &result->outside[result->outside_count++];
		scoped_buffer name = { 0 };

		*place = (struct discard_place){ strndup(fold->path, fold->length),
						 .count = fold->count };
		if (!place->path || fold_add_name(&name, list, list->source.workspace, fold) < 0)
			return error_no_memory(err);
		place->name = take_ptr(name.data);
	}
	return 0;
}

/* ---- Paths ---- */

/* A file that only loses hunks is still there, so what needs it stays too. */
static int set_hunks_apart(struct review *review, struct selection_options options,
			   struct remainders *remainders, struct error *err)
{
	if (!options.choice)
		return 0;
	options.only_whole = true;
	if (review_select(review, &options, err) < 0)
		return error_result(err);
	return numbered_discard(review->list, options.choice, remainders, err);
}

static int discard_paths(struct session *session, const struct discard_request *request,
			 struct discard_result *result, struct error *err)
{
	struct selection_options selection = *request->selection;
	struct review *review = &result->review;
	scoped_remainders remainders = { 0 };

	selection.closure = SELECT_DEPENDENTS;
	if (hold_take(&result->hold, session, err) < 0 ||
	    review_open(session, SESSION_WRITE, review, err) < 0 ||
	    review_select(review, &selection, err) < 0 ||
	    review_expect(review, request->expect, err) < 0 ||
	    choice_check(selection.choice, review->list, err) < 0 ||
	    set_hunks_apart(review, selection, &remainders, err) < 0 ||
	    name_outside(result, err) < 0)
		return error_result(err);

	if (request->dry_run) {
		for (size_t i = 0; i < remainders.count; i++)
			review->list->records[remainders.items[i].change->index]->selected = true;
		result->count = changes_count_chosen(review->list);
		return 0;
	}

	const struct commit_session target = layer_commit_session(review->layer);
	const struct discard discard = {
		.changes = review->list,
		.remainders = &remainders,
		.way = request->purge ? DISCARD_PURGE : DISCARD_KEEP,
		.only_as_listed = request->expect != 0,
	};
	if (discard_changes(&target, &discard, &result->count, err) < 0)
		return error_result(err);
	result->entry = request->purge ? 0 : history_last_id(session->home_fd);
	audit_changes(session, AUDIT_DISCARD, result->count, &result->untidy);
	shown_forget(session->dir_fd, review->list);
	(void)history_tidy(&target, &result->untidy);
	return 0;
}

/* ---- The whole session ---- */

static bool is_in_workspace(const struct change *change, maybe_unused const void *context)
{
	return change_is_chosen(change) && change->place == PLACE_WORKSPACE;
}

static int look_at_whole(struct session *session, uint64_t expect, struct history_entry *entry,
			 struct discard_result *result, struct error *err)
{
	static const struct selection_options everything = { .scope = SCOPE_EVERYTHING };
	struct review *review = &result->review;

	int r = review_open(session, SESSION_READ, review, err)
			?: review_select(review, &everything, err)
			?: review_expect(review, expect, err)
			?: name_outside(result, err);
	if (r == 0 && history_entry_describe(entry, review->list, is_in_workspace, NULL) < 0)
		return error_no_memory(err);
	return r;
}

static size_t count_commits(const struct session *session)
{
	scoped_history history = { 0 };
	size_t count = 0;

	(void)history_load(session->home_fd, &history, &(struct error){ 0 });
	for (size_t i = 0; i < history.count; i++)
		count += history.entries[i].action == HISTORY_COMMIT &&
			 strcmp(history.entries[i].session_id, session->id) == 0;
	return count;
}

static int purge(struct session *session, struct discard_result *result, struct error *err)
{
	if (hold_purge(session, err) < 0)
		return error_result(err);
	result->commits_kept = count_commits(session);
	return 0;
}

static int discard_whole(struct session *session, const struct discard_request *request,
			 struct discard_result *result, struct error *err)
{
	const struct audit_event event = { AUDIT_DISCARD, session->workspace, "the whole session" };
	scoped_history_entry entry = { 0 };
	struct error unseen = { 0 };

	/* A session that cannot be read must still be able to go. */
	if (look_at_whole(session, request->expect, &entry, result, &unseen) < 0 &&
	    (request->expect || request->dry_run)) {
		*err = unseen;
		return error_result(err);
	}
	result->count = entry.count;
	if (request->dry_run)
		return 0;
	review_close(&result->review);
	result->review = (struct review){ 0 };
	if (request->purge)
		return purge(session, result, err);

	int r = session_discard(session, err);
	if (r < 0 || !session->discarded_ns)
		return r;
	(void)audit_note(session->dir_fd, &event, &result->untidy);
	if (history_note_discarded(session, &entry, &(struct error){ 0 }) == 0)
		result->entry = entry.id;
	return 0;
}

int api_discard(struct session *session, const struct discard_request *request,
		struct discard_result *result, struct error *err)
{
	int r = request->selection ? discard_paths(session, request, result, err)
				   : discard_whole(session, request, result, err);

	if (r == -ESTALE && request->expect)
		error_because(err, "discard_unreviewed");
	return r;
}
