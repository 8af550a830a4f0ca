#include "session/api/policy/host_writes.h"

#include <string.h>
#include <time.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/string_list.h"
#include "base/tree.h"
#include "policy/audit/reader.h"
#include "policy/compose/grants.h"
#include "policy/load/resolve.h"

/* Looking through this many takes a few tens of milliseconds, at the end of every command. */
#define BIND_NAMES_MAX 20000

#define SCAN_GAVE_UP 2

struct interval {
	int64_t from_ns, to_ns;
};

struct write_tally {
	struct string_list paths;
	struct interval *running; /* in order */
	size_t running_count, running_capacity, commands;
	size_t names_left;
};

static void tally_free(struct write_tally *tally)
{
	string_list_free(&tally->paths);
	free(tally->running);
}

static int note_event(void *context, int64_t time_ns, const struct audit_event *event,
		      struct error *err)
{
	struct write_tally *tally = context;

	if (event->kind == AUDIT_WRITE && strcmp(event->detail, route_name(ROUTE_HOST)) == 0)
		return string_list_add(&tally->paths, event->target) ? 0 : error_no_memory(err);
	if (event->kind == AUDIT_COMMAND && tally->commands++ == 0) {
		if (array_reserve(tally->running, tally->running_capacity,
				  tally->running_count + 1) < 0)
			return error_no_memory(err);
		tally->running[tally->running_count++] = (struct interval){ time_ns, INT64_MAX };
	}
	if (tally->commands == 0)
		return 0;

	/* A daemon that was killed logs no end. */
	if (event->kind == AUDIT_STOP || event->kind == AUDIT_START)
		tally->commands = 0;
	else if (event->kind == AUDIT_EXIT)
		tally->commands--;
	if (tally->commands == 0)
		tally->running[tally->running_count - 1].to_ns = time_ns;
	return 0;
}

/* Files are stamped by a clock that lags by up to a tick. */
static bool changed_while_running(const struct write_tally *tally, const struct stat *st)
{
	const int64_t changed_ns = timespec_to_ns(st->st_ctim);
	struct timespec tick = { 0 };

	(void)clock_getres(CLOCK_REALTIME_COARSE, &tick);
	for (size_t i = tally->running_count; i-- > 0 && changed_ns <= tally->running[i].to_ns;)
		if (changed_ns + timespec_to_ns(tick) > tally->running[i].from_ns)
			return true;
	return false;
}

static int note_name(const struct tree_entry *entry, void *context)
{
	struct write_tally *tally = context;

	if (tally->names_left == 0)
		return SCAN_GAVE_UP;
	tally->names_left--;
	if (changed_while_running(tally, &entry->st) &&
	    !string_list_add(&tally->paths, entry->path))
		return -ENOMEM;
	return S_ISDIR(entry->st.st_mode) &&
			       faccessat(entry->dir_fd, entry->name, R_OK | X_OK, 0) < 0
		       ? TREE_SKIP
		       : 0;
}

static int name_first(struct host_writes *result, const char *path)
{
	const char *home = resolve_home();
	const bool in_home = home && home[1] && path_is_within(path, home);

	buffer_truncate(&result->first, 0);
	return buffer_printf(&result->first, "%s%s", in_home ? "~" : "",
			     path + (in_home ? strlen(home) : 0));
}

static int scan_binds(const struct policy *policy, struct write_tally *tally,
		      struct host_writes *result, struct error *err)
{
	scoped_free struct grant *grants = NULL;
	size_t count;
	struct stat st;

	if (policy_grants(policy, &grants, &count, err) < 0)
		return error_result(err);
	for (const struct grant *grant = grants; grant < grants + count; grant++) {
		if (grant->kind != GRANT_BIND || grant->rule->key == KEY_WORKSPACE)
			continue;
		if (stat(grant->path, &st) == 0 && changed_while_running(tally, &st) &&
		    !string_list_add(&tally->paths, grant->path))
			return error_no_memory(err);
		if (tree_walk(AT_FDCWD, grant->path, note_name, tally) == 0 || result->is_partial)
			continue;
		result->is_partial = true;
		if (name_first(result, grant->path) < 0)
			return error_no_memory(err);
	}
	return 0;
}

/* A directory comes just before what it holds. */
static int compare_paths(const void *first, const void *second)
{
	const char *a = *(char *const *)first, *b = *(char *const *)second;

	for (; *a && *a == *b; a++)
		b++;
	return (*a == '/' ? 1 : (unsigned char)*a) - (*b == '/' ? 1 : (unsigned char)*b);
}

/* A directory counts only if nothing in it explains its change, as after a deletion. */
static int count_paths(const struct policy *policy, struct string_list *paths, const char *left_out,
		       struct host_writes *result)
{
	if (paths->count > 0)
		qsort(paths->items, paths->count, sizeof(*paths->items), compare_paths);
	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->items[i];

		if ((i + 1 < paths->count && path_is_within(paths->items[i + 1], path)) ||
		    (left_out && path_is_within(path, left_out)))
			continue;
		result->count++;
		if (policy && policy_judge_own(policy, path).passage != PASSAGE_ALL)
			result->of_agents++;
		else if (result->count - result->of_agents == 1 && name_first(result, path) < 0)
			return -ENOMEM;
	}
	return 0;
}

int api_host_writes(const struct session *session, struct host_writes *result, struct error *err)
{
	scoped(tally_free) struct write_tally tally = { .names_left = BIND_NAMES_MAX };
	scoped_settings list = { 0 };
	scoped_policy *policy = NULL;

	if (audit_read(session->dir_fd, &(uint64_t){ 0 }, note_event, &tally, err) < 0 ||
	    session_load_settings(session, &list, err) < 0)
		return error_result(err);

	const struct setting *mode = settings_get(&list, KEY_MODE);
	const bool is_direct = mode && mode->number == MODE_DIRECT;
	if (settings_get(&list, KEY_WRITE) &&
	    (policy_build(&list, &policy, err) < 0 || scan_binds(policy, &tally, result, err) < 0))
		return error_result(err);
	if (count_paths(policy, &tally.paths, is_direct ? session->workspace : NULL, result) < 0)
		return error_no_memory(err);
	return 0;
}

void host_writes_free(struct host_writes *writes)
{
	buffer_free(&writes->first);
}
