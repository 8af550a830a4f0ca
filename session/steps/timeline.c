#include "session/steps/timeline.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/io.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "overlay/store/history.h"
#include "policy/line.h"

#define PRESENT_FILE "steps-1"
#define EARLIER_FILE "steps-1.earlier"

static const char *const kind_names[TIMELINE_KINDS] = {
	[TIMELINE_TIME] = "time",	  [TIMELINE_COMMAND] = "command",
	[TIMELINE_MADE] = "made",	  [TIMELINE_CHANGED] = "changed",
	[TIMELINE_REMOVED] = "removed",	  [TIMELINE_END] = "end",
	[TIMELINE_BEFORE] = "before",	  [TIMELINE_AFTER] = "after",
	[TIMELINE_MOVED_IN] = "moved-in",
};

struct step_snapshot step_snapshot(uint64_t revision)
{
	struct step_snapshot snapshot;

	(void)snprintf(snapshot.name, sizeof(snapshot.name), STEP_SNAPSHOT_PREFIX "%" PRIu64,
		       revision);
	return snapshot;
}

/* ---- Writing ---- */

/* The offset that follows the last newline before `end`, or 0. */
static off_t find_line_start(int fd, off_t end)
{
	char block[4096];

	while (end > 0) {
		const size_t size = MIN(sizeof(block), (size_t)end);

		end -= (off_t)size;
		if (io_read_at(fd, block, size, (uint64_t)end) != (ssize_t)size)
			return -EIO;

		const char *newline = memrchr(block, '\n', size);
		if (newline)
			return end + (newline - block) + 1;
	}
	return 0;
}

static int read_last_number(int fd, uint64_t *ret)
{
	char text[sizeof("18446744073709551615\t")] = "";
	const off_t end = find_line_start(fd, lseek(fd, 0, SEEK_END));
	const off_t start = end > 0 ? find_line_start(fd, end - 1) : end;

	if (start < 0 || ftruncate(fd, end) < 0 ||
	    io_read_at(fd, text, sizeof(text) - 1, (uint64_t)start) < 0)
		return -EIO;
	*ret = strtoull(text, NULL, 10);
	return 0;
}

static int open_for_appending(int dir_fd, const char *name, int create)
{
	return path_open(dir_fd, name, O_RDWR | O_APPEND | create, 0600);
}

int timeline_open(int dir_fd, int *ret_fd, uint64_t *ret_last)
{
	scoped_fd fd = open_for_appending(dir_fd, PRESENT_FILE, O_CREAT);

	int r = fd < 0 ? fd : read_last_number(fd, ret_last);
	if (r < 0)
		return r;
	if (*ret_last == 0) {
		scoped_fd earlier_fd = open_for_appending(dir_fd, EARLIER_FILE, 0);

		if (earlier_fd >= 0 && read_last_number(earlier_fd, ret_last) < 0)
			return -EIO;
	}
	*ret_fd = take_fd(&fd);
	return 0;
}

int timeline_rotate(int dir_fd, int *fd)
{
	if (lseek(*fd, 0, SEEK_END) < (off_t)TIMELINE_FILE_BYTES_MAX)
		return 0;
	if (renameat(dir_fd, PRESENT_FILE, dir_fd, EARLIER_FILE) < 0)
		return negative_errno();
	close_fd_at(fd);
	*fd = open_for_appending(dir_fd, PRESENT_FILE, O_CREAT);
	return MIN(*fd, 0);
}

int timeline_add(struct buffer *lines, uint64_t number, enum timeline_kind kind, const char *text)
{
	char digits[sizeof("18446744073709551615")];

	(void)snprintf(digits, sizeof(digits), "%" PRIu64, number);

	const char *const fields[] = { digits, kind_names[kind], text };
	return line_add(lines, fields, ARRAY_SIZE(fields));
}

/* ---- Reading ---- */

struct touch {
	size_t offset; /* of its path in `texts`, which also orders the touches in time */
	enum timeline_kind kind;
};

struct reader {
	int (*visit)(const struct timeline_step *step, void *context);
	void *context;
	uint64_t first;

	/* The step that is being gathered */
	struct timeline_step step;
	bool damaged; /* so it may have touched more than it lists */
	struct buffer command, texts;
	struct touch *touches;
	size_t touch_count, touch_capacity;
};

static void reader_free(struct reader *reader)
{
	buffer_free(&reader->command);
	buffer_free(&reader->texts);
	free(reader->touches);
}

static int by_path_then_time(const void *left, const void *right, void *texts)
{
	const struct touch *a = left, *b = right;

	return strcmp((char *)texts + a->offset, (char *)texts + b->offset)
		       ?: (a->offset > b->offset) - (a->offset < b->offset);
}

/* A path's first touch says whether it was there before, and its last whether it is now. */
static size_t fold_touches(struct reader *reader, struct step_path *paths)
{
	const struct touch *touches = reader->touches;
	size_t count = 0;

	if (reader->touch_count > 1)
		qsort_r(reader->touches, reader->touch_count, sizeof(*touches), by_path_then_time,
			reader->texts.data);
	for (size_t first = 0, last; first < reader->touch_count; first = last + 1) {
		const char *path = reader->texts.data + touches[first].offset;
		bool with_contents = false;

		for (last = first;; last++) {
			with_contents |= touches[last].kind == TIMELINE_MOVED_IN ||
					 touches[last].kind == TIMELINE_REMOVED;
			if (last + 1 == reader->touch_count ||
			    strcmp(path, reader->texts.data + touches[last + 1].offset) != 0)
				break;
		}

		const bool was = !timeline_is_arrival(touches[first].kind);
		const bool is = touches[last].kind != TIMELINE_REMOVED;
		const enum step_effect effect = !was ? STEP_ADDED
						: is ? STEP_MODIFIED
						     : STEP_DELETED;
		if (was || is)
			paths[count++] = (struct step_path){ path, effect, with_contents };
	}
	return count;
}

static int finish_step(struct reader *reader)
{
	if (reader->step.number == 0)
		return 0;

	scoped_free struct step_path *paths = calloc(reader->touch_count + 1, sizeof(*paths));
	if (!paths)
		return -ENOMEM;
	reader->step.command = reader->command.data ?: "";
	reader->step.paths = paths;
	reader->step.path_count = fold_touches(reader, paths);

	int r = reader->visit(&reader->step, reader->context);
	reader->step = (struct timeline_step){ 0 };
	reader->damaged = false;
	reader->touch_count = 0;
	buffer_truncate(&reader->command, 0);
	buffer_truncate(&reader->texts, 0);
	return r;
}

static int take_field(struct reader *reader, enum timeline_kind kind, const char *text)
{
	switch (kind) {
	case TIMELINE_TIME:
		reader->step.time_ns = strtoll(text, NULL, 10);
		return 0;
	case TIMELINE_COMMAND:
		return buffer_add_string(&reader->command, text);
	case TIMELINE_BEFORE:
		reader->step.before = strtoull(text, NULL, 10);
		return 0;
	case TIMELINE_AFTER:
		reader->step.after = strtoull(text, NULL, 10);
		return 0;
	case TIMELINE_END:
		reader->step.ended = !reader->damaged;
		return 0;
	default:
		if (array_reserve(reader->touches, reader->touch_capacity,
				  reader->touch_count + 1) < 0)
			return -ENOMEM;
		reader->touches[reader->touch_count++] = (struct touch){ reader->texts.size, kind };
		return buffer_add(&reader->texts, text, strlen(text) + 1);
	}
}

static int take_line(struct reader *reader, char *line)
{
	const char *fields[3];
	enum timeline_kind kind = 0;
	uint64_t number;

	if (reader->step.number == 0 && strtoull(line, NULL, 10) < reader->first)
		return 0;
	if (line_split(line, fields, ARRAY_SIZE(fields)) < 0 ||
	    !number_parse(fields[0], UINT64_MAX, &number))
		return -EBADMSG;
	while (kind < TIMELINE_KINDS && strcmp(kind_names[kind], fields[1]) != 0)
		kind++;
	if (kind == TIMELINE_KINDS)
		return -EBADMSG;

	int r = number == reader->step.number ? 0 : finish_step(reader);
	if (r != 0)
		return r;
	reader->step.number = number;
	return take_field(reader, kind, fields[2]);
}

static int read_file(struct reader *reader, int dir_fd, const char *name)
{
	scoped_fd fd = path_open(dir_fd, name, O_RDONLY, 0);
	scoped_free char *line = NULL;
	size_t capacity = 0;
	ssize_t size;

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	scoped_file *file = fdopen(fd, "r");
	if (!file)
		return negative_errno();
	(void)take_fd(&fd);

	/* A line without its newline is still being written. */
	while ((size = getline(&line, &capacity, file)) > 0 && line[size - 1] == '\n') {
		line[size - 1] = '\0';

		int r = take_line(reader, line);
		if (r == -EBADMSG)
			reader->damaged = true;
		else if (r != 0)
			return r;
	}
	return ferror(file) ? -EIO : finish_step(reader);
}

int timeline_read(int dir_fd, uint64_t first,
		  int (*visit)(const struct timeline_step *step, void *context), void *context,
		  struct error *err)
{
	scoped(reader_free) struct reader reader = { visit, context, first };

	int r = read_file(&reader, dir_fd, EARLIER_FILE);
	if (r == 0)
		r = read_file(&reader, dir_fd, PRESENT_FILE);
	return r < 0 ? error_set(err, r, "read the steps: %m") : r;
}

static int take_first(const struct timeline_step *step, void *context)
{
	*(struct timeline_step *)context =
		(struct timeline_step){ step->number, .before = step->before };
	return 1;
}

int timeline_find_snapshot(int dir_fd, const char *name, struct step_snapshot *ret)
{
	static const char prefix[] = "step-";
	struct timeline_step step = { 0 };
	uint64_t number;

	if (!starts_with(name, prefix) || !number_parse(name + strlen(prefix), UINT64_MAX, &number))
		return -ENOENT;

	int r = timeline_read(dir_fd, number, take_first, &step, &(struct error){ 0 });
	if (r <= 0 || step.number != number)
		return r < 0 ? r : -ENOENT;
	*ret = step_snapshot(step.before);
	return 0;
}
