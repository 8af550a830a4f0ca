#include "tools/cli/store/gc.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "base/number.h"
#include "journal/commit/publish/transaction.h"
#include "journal/history/discard.h"
#include "journal/history/undo.h"
#include "policy/load/value.h"
#include "session/api/changes/hold.h"
#include "session/api/run/mounts.h"
#include "session/client/history.h"
#include "session/state/files.h"
#include "session/state/memory.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

#define DEFAULT_AGE "7d"

struct gc_options {
	bool dry_run;
	const char *age;
};

struct gc {
	const struct cli_args *args;
	bool dry_run, failed;
	int64_t limit_ns, discard_limit_ns; /* what is not later than these is old */
	json_t *freed, *skipped;
	struct error *err;
};

/* What one session has to give up. */
struct garbage {
	struct snapshot_list snapshots;
	bool undo, discards;
	uint64_t orphan_bytes;
};

/* `session` may be NULL. */
static void report(struct gc *gc, const struct session *session, const char *kind, size_t count,
		   const char *noun)
{
	if (count == 0)
		return;
	json_array_append_new(gc->freed, json_pack("{ss ss? sI}", "kind", kind, "session",
						   session ? session->name : NULL, "count",
						   (json_int_t)count));
	if (!gc->args->json && !gc->args->quiet)
		printf("%s%s%s %zu %s%s\n", session ? session->name : "", session ? ": " : "",
		       gc->dry_run ? "would free" : "freed", count, noun, plural(count));
}

/* One session's trouble does not keep the others from their turn. */
static void skip(struct gc *gc, const struct session *session, const struct error *problem)
{
	if (problem->code == ENOENT || problem->code == ELOST)
		return;
	gc->failed |= problem->code != EBUSY;
	json_array_append_new(gc->skipped, json_pack("{ss so}", "session", session->name, "problem",
						     cli_json_text(problem->message)));
	if (!gc->args->json)
		cli_warn("skipped '%s': %s", session->name, problem->message);
}

/* ---- Live sessions ---- */

static void garbage_free(struct garbage *garbage)
{
	snapshot_list_free(&garbage->snapshots);
}

static void keep_old_runs(const struct gc *gc, struct snapshot_list *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++)
		if (snapshot_name_is_numbered(list->items[i].name, RUN_SNAPSHOT_PREFIX) &&
		    list->items[i].time_ns <= gc->limit_ns)
			list->items[kept++] = list->items[i];
	list->count = kept;
}

static bool has_old_undo(const struct gc *gc, const struct session *session)
{
	const int64_t committed_ns = undo_last_commit_ns(session->dir_fd);

	return committed_ns != 0 && committed_ns <= gc->limit_ns;
}

static int survey(const struct gc *gc, struct session *session, struct garbage *garbage,
		  struct error *err)
{
	scoped_layer *layer = NULL;

	if (session_try_attach(session, SESSION_READ, err) < 0)
		return error_result(err);

	int r = layer_open(session, SESSION_READ, &layer, err);
	session_detach(session);
	if (r < 0 || history_list(layer, &garbage->snapshots, err) < 0)
		return error_result(err);

	keep_old_runs(gc, &garbage->snapshots);
	garbage->undo = has_old_undo(gc, session);
	garbage->discards = discard_has_any(session->dir_fd, gc->discard_limit_ns);
	r = session_has_daemon(session)
		    ? 0
		    : store_measure_orphans(layer->store, &garbage->orphan_bytes);
	return r < 0 ? store_fail(err, r, "look for orphaned files") : 0;
}

/* Opening the layer for writing is what removes its orphans. */
static int collect(const struct gc *gc, struct session *session, const struct garbage *garbage,
		   struct error *err)
{
	scoped_hold hold = NO_HOLD;
	scoped_layer *layer = NULL;

	if (hold_take_layer(&hold, session, &layer, err) < 0)
		return error_result(err);

	const struct commit_session target = layer_commit_session(layer);
	if ((has_old_undo(gc, session) && transaction_forget_last(&target, err) < 0) ||
	    discard_forget(&target, gc->discard_limit_ns, err) < 0)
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
	scoped(garbage_free) struct garbage garbage = { 0 };

	if (survey(gc, session, &garbage, err) < 0)
		return error_result(err);
	if (!garbage.snapshots.count && !garbage.undo && !garbage.discards && !garbage.orphan_bytes)
		return 0;
	if (!gc->dry_run && collect(gc, session, &garbage, err) < 0)
		return error_result(err);

	report(gc, session, "snapshots", garbage.snapshots.count, "automatic snapshot");
	report(gc, session, "undo", garbage.undo, "commit's undo data");
	report(gc, session, "discarded_paths", garbage.discards, "set of discarded paths");
	report(gc, session, "orphaned_bytes", garbage.orphan_bytes, "orphaned byte");
	return 0;
}

/* ---- The rest of the store ---- */

static int tidy_discarded(struct gc *gc, struct session *session, struct error *err)
{
	if (session->discarded_ns > gc->discard_limit_ns)
		return 0;
	if (!gc->dry_run && session_purge(session, err) < 0)
		return error_result(err);
	report(gc, session, "discarded_session", 1, "discarded session");
	return 0;
}

/* Adds the sessions that it looked at to *count. */
static int tidy_shelf(struct gc *gc, enum session_shelf shelf, size_t *count)
{
	const char *wanted = cli_session_filter(gc->args);
	scoped_session_list list = { 0 };

	int r = session_list(shelf, NULL, &list, gc->err);
	for (size_t i = 0; r == 0 && i < list.count; i++) {
		struct session *session = list.items[i];
		struct error problem = { 0 };

		if (!cli_session_matches(session, wanted))
			continue;
		++*count;
		if ((shelf == SESSIONS_LIVE ? tidy_live : tidy_discarded)(gc, session, &problem) <
		    0)
			skip(gc, session, &problem);
	}
	return r;
}

static int tidy_memory(const char *path, void *context)
{
	struct gc *gc = context;

	int r = gc->dry_run ? 0 : memory_remove_orphan(path);
	if (r < 0)
		return error_set(gc->err, r, "remove '%s': %m", path);
	report(gc, NULL, "orphaned_memory", 1, "orphaned layer in memory");
	return 0;
}

static void report_mount(void *gc, maybe_unused const char *dir)
{
	report(gc, NULL, "mount", 1, "stale mount");
}

static int tidy_orphans(struct gc *gc)
{
	scoped_fd home_fd = -1;

	int r = view_mounts_clear_stale(gc->dry_run, report_mount, gc, gc->err)
			?: session_open_home(&home_fd, gc->err);
	if (r < 0 || home_fd < 0)
		return r;

	size_t count = gc->dry_run ? home_count_left_over(home_fd) : home_sweep_left_over(home_fd);
	report(gc, NULL, "unfinished_sessions", count, "half-made or half-deleted session");
	return memory_list_orphans(home_fd, tidy_memory, gc, gc->err);
}

/* Purging a session sweeps up orphans too, so it comes after they have been counted. */
static int tidy(struct gc *gc)
{
	size_t count = 0;

	if (cli_recover(gc->err) < 0 || tidy_shelf(gc, SESSIONS_LIVE, &count) < 0 ||
	    (!cli_session_filter(gc->args) && tidy_orphans(gc) < 0) ||
	    tidy_shelf(gc, SESSIONS_DISCARDED, &count) < 0)
		return error_result(gc->err);
	if (cli_session_filter(gc->args) && count == 0)
		return error_set(gc->err, ENOENT, "there is no session '%s'",
				 cli_session_filter(gc->args));
	return 0;
}

static int set_limits(struct gc *gc, const char *age, struct error *err)
{
	const int64_t now_ns = clock_ns(CLOCK_REALTIME);
	uint64_t age_ms = 0;

	int r = fnmatch("+(0)?([smhd])", age, FNM_EXTMATCH) == 0
			? 0
			: value_duration_ms(age, &age_ms, err);
	if (r == -ERANGE)
		return cli_usage_error(err, "--older-than: '%s' is out of range; 0 frees all", age);
	if (r < 0) {
		error_prefix(err, "--older-than");
		return cli_fail(err, STATUS_USAGE, "usage");
	}
	gc->limit_ns = now_ns - (int64_t)MIN(age_ms, (uint64_t)(now_ns / NS_PER_MS)) * NS_PER_MS;
	gc->discard_limit_ns = MAX(gc->limit_ns, now_ns - DISCARD_KEPT_NS);
	return 0;
}

static int gc_main(const struct cli_args *args, struct error *err)
{
	const struct gc_options *options = args->options;
	json_auto_t *freed = json_array(), *skipped = json_array();
	struct gc gc = { args, options->dry_run, .freed = freed, .skipped = skipped, .err = err };

	if (set_limits(&gc, options->age ?: DEFAULT_AGE, err) < 0 || tidy(&gc) < 0)
		return error_result(err);
	if (args->json) {
		json_t *result = cli_json_new();

		json_object_set_new(result, "dry_run", json_boolean(gc.dry_run));
		json_object_set(result, "freed", freed);
		json_object_set(result, "skipped", skipped);
		cli_json_print(result);
	} else if (json_array_size(freed) == 0) {
		cli_note("nothing to free");
	}
	return gc.failed ? STATUS_FAILED : STATUS_DONE;
}

const struct cli_command cmd_gc = {
	.name = "gc",
	.summary = "Free old automatic snapshots, undo data, discards and orphans",
	.description =
		"It covers every workspace, or the session that -s names. It never removes a\n"
		"session that was not discarded, its changes, or a snapshot that you took.\n",
	.examples = "scratchfs gc -n\n"
		    "scratchfs gc -s upgrade --older-than 0\n",
	.flags =
		(const struct cli_flag[]){
			{ "dry-run", 'n', CLI_BOOL, offsetof(struct gc_options, dry_run), NULL,
			  "Only say what would be freed" },
			{ "older-than", 0, CLI_STRING, offsetof(struct gc_options, age), "DURATION",
			  "What counts as old (default " DEFAULT_AGE "; 0 for all)" },
			{ 0 },
		},
	.options_size = sizeof(struct gc_options),
	.run = gc_main,
};
