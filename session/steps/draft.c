#include "session/steps/draft.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "overlay/overlay.h"

#define UNWRITTEN_BYTES_MAX ((size_t)64 << 10)

/* More lock files and temporaries at once than this count as a change. */
#define MADE_MAX 64

static void add_line(struct draft *draft, enum timeline_kind kind, const char *text)
{
	if (draft->written_bytes > TIMELINE_STEP_BYTES_MAX ||
	    timeline_add(&draft->lines, draft->number, kind, text) < 0)
		draft->incomplete = true;
}

static void add_number(struct draft *draft, enum timeline_kind kind, uint64_t number)
{
	char text[sizeof("18446744073709551615")];

	(void)snprintf(text, sizeof(text), "%" PRIu64, number);
	if (timeline_add(&draft->lines, draft->number, kind, text) < 0)
		draft->incomplete = true;
}

static void reset(struct draft *draft)
{
	buffer_free(&draft->lines);
	string_list_free(&draft->made);
	*draft = (struct draft){ draft->overlay, draft->dir_fd, draft->fd, draft->last };
}

bool draft_begin(struct draft *draft, const char *command)
{
	const int dir_fd = draft->dir_fd;
	uint64_t before;

	if (overlay_hold_step(draft->overlay, &before) < 0)
		return false;
	if (draft->fd < 0 && timeline_open(dir_fd, before, &draft->fd, &draft->last) < 0)
		return false;
	if (timeline_rotate(dir_fd, &draft->fd) < 0)
		return false;

	draft->number = draft->last + 1;
	add_number(draft, TIMELINE_TIME, (uint64_t)clock_ns(CLOCK_REALTIME));
	add_number(draft, TIMELINE_BEFORE, before);
	add_line(draft, TIMELINE_COMMAND, command);
	return true;
}

/* Git rewrites its index when it only looks. What it stages shows in its objects. */
static bool is_git_index(const char *path)
{
	return strcmp(strrchr(path, '/'), "/index") == 0 && strstr(path, "/.git/");
}

static void weigh(struct draft *draft, enum timeline_kind kind, const char *path)
{
	struct string_list *made = &draft->made;
	size_t at = 0;

	if (draft->lasting || is_git_index(path))
		return;
	if (overlay_is_reading_database(draft->overlay, path)) {
		draft->reads_database = true;
		return;
	}
	while (at < made->count && strcmp(made->items[at], path) != 0)
		at++;

	if (at == made->count) {
		draft->lasting = !timeline_is_arrival(kind) || made->count == MADE_MAX ||
				 !string_list_add(made, path);
	} else if (kind == TIMELINE_REMOVED) {
		free(made->items[at]);
		made->items[at] = made->items[--made->count];
	}
}

void draft_add(struct draft *draft, enum timeline_kind kind, const char *path)
{
	weigh(draft, kind, path);
	add_line(draft, kind, path);
	if (draft->lines.size > UNWRITTEN_BYTES_MAX) {
		draft->lasting = true;
		draft_publish(draft);
	}
}

void draft_add_again(struct draft *draft, const char *path)
{
	if (draft->reads_database)
		weigh(draft, TIMELINE_CHANGED, path);
}

bool draft_has_changes(const struct draft *draft)
{
	return draft->lasting || draft->made.count > 0;
}

void draft_publish(struct draft *draft)
{
	if (!draft_has_changes(draft) || draft->fd < 0)
		return;

	draft->lasting = true;
	draft->last = draft->number;
	draft->written_bytes += draft->lines.size;
	if (io_write(draft->fd, draft->lines.data, draft->lines.size) < 0) {
		draft->incomplete = true;
		close_fd_at(&draft->fd); /* the next step cuts off what was torn */
	}
	buffer_truncate(&draft->lines, 0);
}

void draft_end(struct draft *draft)
{
	uint64_t after;

	if (draft_has_changes(draft) && overlay_hold_step(draft->overlay, &after) == 0) {
		add_number(draft, TIMELINE_AFTER, after);
		if (!draft->incomplete)
			add_line(draft, TIMELINE_END, "");
	}
	draft_publish(draft);
	reset(draft);
}

void draft_abandon(struct draft *draft)
{
	if (draft->number == draft->last)
		draft_end(draft);
	else
		reset(draft);
}

void draft_free(struct draft *draft)
{
	close_fd_at(&draft->fd);
	reset(draft);
}
