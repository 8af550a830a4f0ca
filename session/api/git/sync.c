#include <string.h>

#include "base/array.h"
#include "base/number.h"
#include "journal/commit/publish/history.h"
#include "session/api/git/base.h"

/* A sync is worked out again while git is at work, for about two seconds. */
#define SYNC_ATTEMPTS_MAX 10
#define SYNC_PAUSE_NS (200 * NS_PER_MS)

static int take_paths(const struct fields *reply, const char *key, struct string_list *paths)
{
	for (struct field path = { 0 }; fields_next(reply, key, &path);)
		if (!string_list_add(paths, path.value))
			return -ENOMEM;
	return 0;
}

/* A file that the host has only touched has a substitute too. */
static bool differs_from_host(const struct change_list *list, const struct substitute *held)
{
	struct stat host = { 0 }, own = { 0 };

	(void)lstat(held->path, &host);
	(void)lstat(held->source, &own);
	if (S_ISDIR(host.st_mode ?: own.st_mode) && S_ISDIR(own.st_mode ?: host.st_mode))
		return !own.st_mode;

	const struct change_side a = content_of_host(held->path, &host),
				 b = content_of_host(held->source, &own);
	return ((a.mode ^ b.mode) & (S_IFMT | S_IXUSR)) || content_equal(list, &a, &b) != 1;
}

static int take_updated(const struct fields *reply, struct sync_result *result)
{
	const struct change_list *list = result->review.list;
	scoped(substitutes_free) struct substitutes held = { 0 };
	struct field field = { 0 };

	if (fields_next(reply, "substitutes", &field) &&
	    substitutes_parse(field.value, field.size, &held) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < held.count; i++) {
		const struct change *change = changes_find(list, held.items[i].path);

		if ((!change || change->kind == CHANGE_NONE) &&
		    differs_from_host(list, &held.items[i]) &&
		    !string_list_add(&result->updated, held.items[i].path))
			return -ENOMEM;
	}
	return 0;
}

static void add_tree(struct fields *fields, const struct tree_sync *sync)
{
	fields_add_string(fields, "tree", sync->tree);
	fields_add_bytes(fields, "stamp", &sync->stamp, sync->only_files ? 0 : sizeof(sync->stamp));
	fields_add_string(fields, "directory", sync->directory);
	fields_add_string(fields, "removed", sync->removed);
}

static int ask_daemon(struct session *session, bool is_rehearsal, struct sync_result *result,
		      struct error *err)
{
	const struct git_rebase *rebase = &result->rebase;
	scoped_message request = { 0 }, reply = { 0 };

	fields_add_decimal(&request.fields, "revision", result->review.layer->revision);
	fields_add_decimal(&request.fields, "running", result->review.layer->commands_running);
	fields_add_decimal(&request.fields, "markers", rebase->with_markers);
	fields_add_decimal(&request.fields, "rehearsal", is_rehearsal);
	for (size_t i = 0; i < rebase->paths.count; i++)
		add_tree(&request.fields, &rebase->trees[i].sync);

	if (session_call(session, "sync-base", &request, &reply, err) < 0)
		return error_result(err);
	if (take_paths(&reply.fields, "merged", &result->files.merged) < 0 ||
	    take_paths(&reply.fields, "marked", &result->files.marked) < 0 ||
	    take_paths(&reply.fields, "unmerged", &result->files.unmerged) < 0 ||
	    take_paths(&reply.fields, "conflict", &result->files.conflicts) < 0 ||
	    take_updated(&reply.fields, result) < 0)
		return error_no_memory(err);
	return 0;
}

static int note_in_history(struct session *session, struct sync_result *result, struct error *err)
{
	const struct commit_session target = layer_commit_session(result->review.layer);
	const struct string_list *lists[] = { &result->files.marked, &result->files.unmerged,
					      &result->files.merged };
	scoped_history_entry entry = { .action = HISTORY_SYNC,
				       .before = result->review.layer->revision };
	scoped_message reply = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (size_t j = 0; j < lists[i]->count; j++, entry.count++)
			if (history_entry_add_path(&entry, lists[i]->items[j]) < 0)
				return error_no_memory(err);
	if (session_call(session, "freeze", NULL, &reply, err) < 0)
		return error_result(err);
	entry.after = fields_number(&reply.fields, "revision");
	if (history_note(&target, &entry, NULL, err) < 0)
		return error_result(err);
	result->entry = entry.id;
	return 0;
}

/* The entry can only be made afterwards. Until then a snapshot is the way back. */
static int sync_and_note(struct session *session, struct sync_result *result, struct error *err)
{
	struct layer *layer = result->review.layer;
	const struct amend_snapshot_name kept = amend_snapshot_name(layer->revision);

	int r = layer_set_snapshot(layer, kept.text, layer->revision, err)
			?: ask_daemon(session, false, result, err);
	if (r < 0 && r != -EAGAIN)
		return r;
	if (r == 0 && result->files.conflicts.count == 0 &&
	    note_in_history(session, result, &result->untidy) < 0)
		(void)error_wrap(&result->untidy, "only snapshot '%s' leads back from the sync",
				 kept.text);
	else
		(void)layer_set_snapshot(layer, kept.text, 0, &result->untidy);
	return r;
}

static int try_sync(struct session *session, const struct sync_request *request,
		    struct sync_result *result, struct error *err)
{
	const struct git_options options = { session->name, session->dir_fd, GIT_TO_COMMIT };
	struct git_rebase *rebase = &result->rebase;

	rebase->with_markers = request->with_markers;
	if (review_open(session, SESSION_WRITE, &result->review, err) < 0 ||
	    review_select(&result->review, &(struct selection_options){ .scope = SCOPE_WORKSPACE },
			  err) < 0 ||
	    review_expect(&result->review, request->expected, err) < 0 ||
	    git_rebase(result->review.list, &options, rebase, err) < 0)
		return error_result(err);
	if (rebase->unmoved == 0 || request->with_markers)
		return request->dry_run ? ask_daemon(session, true, result, err)
					: sync_and_note(session, result, err);
	result->files.conflicts = rebase->conflicts;
	rebase->conflicts = (struct string_list){ 0 };
	return 0;
}

static void forget_attempt(struct sync_result *result)
{
	base_merges_free(&result->files);
	string_list_free(&result->updated);
	git_rebase_free(&result->rebase);
	result->rebase = (struct git_rebase){ 0 };
	review_close(&result->review);
}

int api_sync(struct session *session, const struct sync_request *request,
	     struct sync_result *result, struct error *err)
{
	int r = hold_take(&result->hold, session, err) ?: try_sync(session, request, result, err);

	for (unsigned attempt = 1; r == -EAGAIN && attempt < SYNC_ATTEMPTS_MAX; attempt++) {
		forget_attempt(result);
		*err = (struct error){ 0 };
		(void)nanosleep(&(struct timespec){ .tv_nsec = SYNC_PAUSE_NS }, NULL);
		r = try_sync(session, request, result, err);
	}
	if (r < 0)
		return r;

	const size_t conflicts = result->files.conflicts.count;
	if (conflicts > 0) {
		error_because(err, request->with_markers ? "sync_not_text" : "sync_conflict");
		return error_set(err, ESTALE, "%zu conflict%s with the host; nothing was changed",
				 conflicts, plural(conflicts));
	}
	return 0;
}

void sync_result_free(struct sync_result *result)
{
	forget_attempt(result);
	hold_release(&result->hold);
}
