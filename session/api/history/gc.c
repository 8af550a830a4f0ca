#include "session/api/history/gc.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/history.h"
#include "session/api/run/mounts.h"
#include "session/client/snapshots.h"
#include "session/state/files.h"
#include "session/state/memory.h"

struct gc {
	const struct gc_request *request;
	struct gc_result *result;
	int64_t limit_ns; /* what is not later than this is old */
	int home_fd;
	size_t matches; /* sessions and entries that the request's name stands for */
	bool lacks_memory;
	struct error *err;
};

void gc_result_free(struct gc_result *result)
{
	free(result->freed);
	free(result->skipped);
}

static void report(struct gc *gc, const char *session, enum gc_kind kind, uint64_t count)
{
	struct gc_result *result = gc->result;
	size_t at = 0;

	if (count == 0)
		return;
	while (at < result->freed_count &&
	       (result->freed[at].kind != kind || strcmp(result->freed[at].session, session) != 0))
		at++;
	if (array_reserve(result->freed, result->freed_capacity, at + 1) < 0) {
		gc->lacks_memory = true;
		return;
	}
	if (at == result->freed_count) {
		result->freed[result->freed_count++] = (struct gc_freed){ kind };
		(void)snprintf(result->freed[at].session, SESSION_NAME_MAX + 1, "%s", session);
	}
	result->freed[at].count += count;
}

static void skip(struct gc *gc, const struct session *session, const struct error *problem)
{
	struct gc_result *result = gc->result;

	if (problem->code == ENOENT || problem->code == ELOST)
		return;
	if (array_reserve(result->skipped, result->skipped_capacity, result->skipped_count + 1) <
	    0) {
		gc->lacks_memory = true;
		return;
	}
	result->skipped[result->skipped_count].problem = *problem;
	strcpy(result->skipped[result->skipped_count++].session, session->name);
}

/* ---- The history ---- */

static bool is_wanted(const struct history_entry *entry, const char *session)
{
	return !session || (entry->session_id && (strcmp(entry->session_name, session) == 0 ||
						  strcmp(entry->session_id, session) == 0));
}

static int tidy_history(struct gc *gc)
{
	scoped_history history = { 0 };
	scoped_fd lock_fd = -1;

	if (commit_lock_take(gc->home_fd, &lock_fd, gc->err) < 0 ||
	    history_load(gc->home_fd, &history, gc->err) < 0)
		return error_result(gc->err);
	for (size_t i = 0; i < history.count; i++) {
		const struct history_entry *entry = &history.entries[i];

		if (!is_wanted(entry, gc->request->session))
			continue;
		gc->matches++;
		if (!history_entry_is_old(entry, gc->limit_ns))
			continue;
		if (!gc->request->dry_run && history_remove(gc->home_fd, entry->id, gc->err) < 0)
			return error_result(gc->err);
		if (history_entry_is_published(entry))
			report(gc, entry->session_name, GC_UNDO, 1);
		if (entry->action == HISTORY_DISCARD && !entry->whole_session)
			report(gc, entry->session_name, GC_DISCARDED_PATHS, 1);
	}
	return 0;
}

/* ---- Live sessions ---- */

/* What one session has to give up. */
struct garbage {
	int64_t limit_ns;
	struct snapshot_list snapshots; /* of runs and of steps */
	size_t runs;
	bool has_holds;
	uint64_t orphan_bytes;
};

static void garbage_free(struct garbage *garbage)
{
	snapshot_list_free(&garbage->snapshots);
}

static int add_if_old(const struct snapshot *snapshot, void *context)
{
	struct garbage *garbage = context;
	struct snapshot_list *list = &garbage->snapshots;
	const bool is_run = snapshot_name_is_numbered(snapshot->name, RUN_SNAPSHOT_PREFIX);

	if (snapshot->time_ns > garbage->limit_ns ||
	    !(is_run || snapshot_name_is_numbered(snapshot->name, STEP_SNAPSHOT_PREFIX)))
		return 0;
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->items[list->count++] = *snapshot;
	garbage->runs += is_run;
	return 0;
}

static int by_revision(const void *left, const void *right)
{
	const struct snapshot *a = left, *b = right;

	return (a->revision > b->revision) - (a->revision < b->revision);
}

static int survey(const struct gc *gc, struct session *session, struct garbage *garbage,
		  struct error *err)
{
	scoped_layer *layer = NULL;

	if (session_try_attach(session, SESSION_READ, err) < 0)
		return error_result(err);

	int r = layer_open(session, SESSION_READ, &layer, err);
	session_detach(session);
	if (r < 0)
		return r;
	r = store_list_snapshots(layer->store, add_if_old, garbage);
	if (r < 0)
		return store_fail(err, r, "list the snapshots");
	if (garbage->snapshots.count > 1)
		qsort(garbage->snapshots.items, garbage->snapshots.count, sizeof(struct snapshot),
		      by_revision);

	const struct commit_session target = layer_commit_session(layer);
	r = history_release(&target, true, err);
	if (r < 0)
		return r;
	garbage->has_holds = r > 0 && !gc->result->unrecovered.code;
	r = session_has_daemon(session)
		    ? 0
		    : store_measure_orphans(layer->store, &garbage->orphan_bytes);
	return r < 0 ? store_fail(err, r, "look for orphaned files") : 0;
}

/* Opening the layer for writing is what removes its orphans. */
static int collect(struct session *session, const struct garbage *garbage, struct error *err)
{
	scoped_session_hold hold = NO_HOLD;
	scoped_layer *layer = NULL;

	if ((garbage->has_holds && hold_take(&hold, session, err) < 0) ||
	    layer_open(session, SESSION_WRITE, &layer, err) < 0)
		return error_result(err);

	const struct commit_session target = layer_commit_session(layer);
	if (garbage->has_holds && history_release(&target, false, err) < 0)
		return error_result(err);
	hold_yield_turn(&hold);

	/* The latest first: a sweep visits every version that is later than what was dropped. */
	for (size_t i = garbage->snapshots.count; i-- > 0;)
		if (layer_set_snapshot(layer, garbage->snapshots.items[i].name, 0, err) < 0)
			return error_result(err);
	return 0;
}

static int tidy_live(struct gc *gc, struct session *session, struct error *err)
{
	scoped(garbage_free) struct garbage garbage = { gc->limit_ns };

	if (survey(gc, session, &garbage, err) < 0)
		return error_result(err);
	if (!gc->request->dry_run &&
	    (garbage.snapshots.count || garbage.has_holds || garbage.orphan_bytes) &&
	    collect(session, &garbage, err) < 0)
		return error_result(err);
	report(gc, session->name, GC_SNAPSHOTS, garbage.runs);
	report(gc, session->name, GC_ORPHANED_BYTES, garbage.orphan_bytes);

	if (session->used_ns > clock_ns(CLOCK_REALTIME) - HISTORY_KEPT_NS ||
	    gc->result->unrecovered.code || !session_is_spent(session))
		return 0;
	if (!gc->request->dry_run && session_discard(session, err) < 0)
		return error_result(err);
	report(gc, session->name, GC_SPENT_SESSION, 1);
	return 0;
}

/* ---- The rest of the store ---- */

static int tidy_discarded(struct gc *gc, struct session *session, struct error *err)
{
	const struct history_entry discard = { .action = HISTORY_DISCARD,
					       .time_ns = session->discarded_ns };

	if (!history_entry_is_old(&discard, gc->limit_ns))
		return 0;
	if (!gc->request->dry_run && hold_purge(session, err) < 0)
		return error_result(err);
	report(gc, session->name, GC_DISCARDED_SESSION, 1);
	return 0;
}

static int tidy_shelf(struct gc *gc, enum session_shelf shelf)
{
	scoped_session_list list = { 0 };

	int r = session_list(shelf, NULL, &list, gc->err);
	for (size_t i = 0; r == 0 && i < list.count; i++) {
		struct session *session = list.items[i];
		struct error problem = { 0 };

		if (!session_matches(session, gc->request->session))
			continue;
		gc->matches++;
		if ((shelf == SESSIONS_LIVE ? tidy_live : tidy_discarded)(gc, session, &problem) <
		    0)
			skip(gc, session, &problem);
	}
	return r;
}

static int tidy_memory(const char *path, void *context)
{
	struct gc *gc = context;

	int r = gc->request->dry_run ? 0 : memory_remove_orphan(path);
	if (r < 0)
		return error_set(gc->err, r, "remove '%s': %m", path);
	report(gc, "", GC_ORPHANED_MEMORY, 1);
	return 0;
}

static void report_mount(void *gc, maybe_unused const char *dir)
{
	report(gc, "", GC_MOUNT, 1);
}

static int tidy_orphans(struct gc *gc)
{
	const bool dry_run = gc->request->dry_run;

	if (gc->request->session)
		return 0;

	int r = view_mounts_clear_stale(dry_run, report_mount, gc, gc->err);
	if (r < 0 || gc->home_fd < 0)
		return r;
	report(gc, "", GC_UNFINISHED_SESSIONS,
	       dry_run ? home_count_left_over(gc->home_fd) : home_sweep_left_over(gc->home_fd));
	return memory_list_orphans(gc->home_fd, tidy_memory, gc, gc->err);
}

/* Freeing space may be just what an interrupted commit is waiting for. */
static int try_to_recover(struct gc *gc)
{
	struct error *failure = &gc->result->unrecovered;

	*failure = (struct error){ 0 };
	if (hold_recover(&gc->result->recovered, failure) == 0 || hold_lacks_room(failure))
		return 0;
	*gc->err = *failure;
	return error_result(gc->err);
}

/* Purging a session sweeps up orphans too, so it comes after they have been counted. */
static int tidy(struct gc *gc)
{
	return try_to_recover(gc)
		       ?: tidy_orphans(gc)
		       ?: (gc->home_fd < 0 ? 0 : tidy_history(gc))
		       ?: tidy_shelf(gc, SESSIONS_DISCARDED)
		       ?: try_to_recover(gc)
		       ?: tidy_shelf(gc, SESSIONS_LIVE)
		       ?: try_to_recover(gc);
}

int api_gc(const struct gc_request *request, struct gc_result *result, struct error *err)
{
	const int64_t now_ns = clock_ns(CLOCK_REALTIME);
	const int64_t age_ms = (int64_t)MIN(request->age_ms, (uint64_t)(now_ns / NS_PER_MS));
	scoped_fd home_fd = -1;

	if (session_open_home(&home_fd, err) < 0)
		return error_result(err);

	struct gc gc = { request, result, now_ns - age_ms * NS_PER_MS, home_fd, .err = err };
	if (tidy(&gc) < 0)
		return error_result(err);
	if (request->session && gc.matches == 0)
		return error_set(err, ENOENT, "there is no session '%s'", request->session);
	return gc.lacks_memory ? error_no_memory(err) : 0;
}
