#include "session/api/run/list.h"

#include <string.h>
#include <sys/param.h>

#include "base/tree.h"
#include "overlay/store/files/space.h"
#include "policy/audit/reader.h"
#include "session/api/changes/review.h"
#include "session/state/memory.h"

#define LOG_TAIL_BYTES 16384

const char *list_state_name(enum list_state state)
{
	static const char *const names[] = {
		[LIST_STOPPED] = "stopped",	    [LIST_RUNNING] = "running",
		[LIST_DISCARDED] = "discarded",	    [LIST_LOST] = "lost",
		[LIST_UNREACHABLE] = "unreachable",
	};

	return names[state];
}

static int note_event(void *context, maybe_unused int64_t time_ns, const struct audit_event *event,
		      struct error *err)
{
	struct list_row *row = context;

	if (event->kind == AUDIT_EXIT && row->last_command &&
	    strcmp(event->target, row->last_command) == 0)
		row->last_status = (int)strtol(event->detail, NULL, 10);
	if (event->kind != AUDIT_COMMAND)
		return 0;
	free(row->last_command);
	row->last_command = strdup(event->target);
	row->last_status = -1;
	return row->last_command ? 0 : error_no_memory(err);
}

/* The log may be long, so it is read from ever further back. */
static void find_last_command(struct list_row *row)
{
	const int dir_fd = row->session->dir_fd;
	uint64_t start = audit_end(dir_fd);

	for (uint64_t tail = LOG_TAIL_BYTES; start > 0 && !row->last_command; tail *= 4) {
		uint64_t offset = start -= MIN(start, tail);

		if (audit_read(dir_fd, &offset, note_event, row, &(struct error){ 0 }) < 0)
			return;
	}
}

/* A fork's log begins with where it came from, so no more is read. */
static int note_parent(void *context, maybe_unused int64_t time_ns, const struct audit_event *event,
		       struct error *err)
{
	struct list_row *row = context;

	if (event->kind == AUDIT_FORK && strcmp(event->detail, "parent") == 0)
		(void)snprintf(row->parent, sizeof(row->parent), "%s", event->target);
	return error_set(err, ECANCELED, "read enough");
}

static int count_lines(struct change_list *list, struct tally *tally, struct error *err)
{
	struct line_counts lines = { 0 };

	if (review_count_lines(list, &lines, err) < 0)
		return error_result(err);
	tally->lines_added = lines.added;
	tally->lines_removed = lines.removed;
	return 0;
}

/* The room that a daemon holds back goes with it, and is not the session's. */
static int add_size(const struct tree_entry *entry, void *total)
{
	if (strcmp(entry->name, SPACE_RESERVE_NAME) != 0)
		*(uint64_t *)total += (uint64_t)entry->st.st_blocks * DEV_BSIZE;
	return 0;
}

static void examine(struct list_row *row)
{
	struct session *session = row->session;
	const struct counter counter = { TALLY_LINES, count_lines };
	scoped_fd memory_fd = -1;

	row->in_memory = session_is_in_memory(session);
	find_last_command(row);
	(void)audit_read(session->dir_fd, &(uint64_t){ 0 }, note_parent, row, &(struct error){ 0 });

	/* Files come and go under a running session, so the size is what could be seen of it. */
	(void)tree_walk(session->dir_fd, ".", add_size, &row->size_bytes);
	if (session_get_state(session, &row->daemon, &row->problem) < 0) {
		row->state = LIST_UNREACHABLE;
		return;
	}
	if (session->discarded_ns)
		row->state = LIST_DISCARDED;
	else if (row->daemon.running)
		row->state = LIST_RUNNING;

	if (row->in_memory && memory_open(session, &memory_fd, &row->problem) < 0) {
		if (row->problem.code == ELOST)
			row->state = LIST_LOST;
		return;
	}
	if (memory_fd >= 0)
		(void)tree_walk(memory_fd, ".", add_size, &row->size_bytes);
	if (counts_get(session, &counter, &row->tally, &row->problem) == 0)
		row->problem.code = 0;
}

int api_list(const struct list_request *request, struct list_result *result, struct error *err)
{
	const struct session_list *sessions = &result->sessions;

	if (session_list(request->shelf, request->workspace, &result->sessions, err) < 0)
		return error_result(err);
	result->rows = calloc(sessions->count + 1, sizeof(*result->rows));
	if (!result->rows)
		return error_no_memory(err);

	for (size_t i = 0; i < sessions->count; i++) {
		struct list_row row = { sessions->items[i], .last_status = -1 };

		if (!session_matches(row.session, request->session) ||
		    (!request->with_spent && session_is_spent(row.session)))
			continue;
		examine(&row);
		if (row.problem.code == ENOENT) /* discarded since it was listed */
			free(row.last_command);
		else
			result->rows[result->count++] = row;
	}
	return 0;
}

void list_result_free(struct list_result *result)
{
	for (size_t i = 0; i < result->count; i++)
		free(result->rows[i].last_command);
	free(result->rows);
	session_list_free(&result->sessions);
}
