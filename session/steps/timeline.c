#include "session/steps/timeline.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/codec.h"
#include "base/io.h"
#include "base/number.h"
#include "base/path.h"
#include "base/replace.h"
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

/* ---- Lines ---- */

struct parsed_line {
	uint64_t number;
	enum timeline_kind kind;
	const char *text;
};

/* How a line ends. */
struct line_sum {
	char text[sizeof("\t01234567")];
};
#define SUM_LENGTH (sizeof(struct line_sum) - 1)

static struct line_sum sum_of(const char *start, size_t length)
{
	struct line_sum sum;

	(void)snprintf(sum.text, sizeof(sum.text), "\t%08" PRIx32,
		       (uint32_t)checksum(start, length, 0));
	return sum;
}

static bool is_sound(const char *line, size_t length)
{
	return length > SUM_LENGTH &&
	       memcmp(line + length - SUM_LENGTH, sum_of(line, length - SUM_LENGTH).text,
		      SUM_LENGTH) == 0;
}

/* In place. `length` is without the newline. */
static int parse_line(char *line, size_t length, struct parsed_line *ret)
{
	const char *fields[3];

	if (!is_sound(line, length))
		return -EBADMSG;
	line[length - SUM_LENGTH] = '\0';
	if (line_split(line, fields, ARRAY_SIZE(fields)) < 0 ||
	    !number_parse(fields[0], UINT64_MAX, &ret->number))
		return -EBADMSG;
	ret->text = fields[2];
	for (ret->kind = 0; ret->kind < TIMELINE_KINDS; ret->kind++)
		if (strcmp(kind_names[ret->kind], fields[1]) == 0)
			return 0;
	return -EBADMSG;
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

/* The line that ends at *offset, which moves to its start. Its text lies in the empty `bytes`. */
static int read_line_before(int fd, off_t *offset, struct buffer *bytes, struct parsed_line *ret)
{
	const off_t end = *offset - 1;

	*offset = find_line_start(fd, end);
	if (*offset < 0)
		return -EIO;

	const size_t length = (size_t)(end - *offset);
	if (!buffer_extend(bytes, length))
		return -ENOMEM;
	if (io_read_at(fd, bytes->data, length, (uint64_t)*offset) != (ssize_t)length)
		return -EIO;
	return parse_line(bytes->data, length, ret);
}

/* Goes back to the last line with a revision that the layer has. Damaged lines are left to fsck. */
static int cut_off_lost(int fd, uint64_t latest, uint64_t *ret_last)
{
	off_t end = find_line_start(fd, lseek(fd, 0, SEEK_END));
	uint64_t lost_step = 0;

	*ret_last = 0;
	for (off_t at = end; at > 0 && *ret_last == 0;) {
		scoped_buffer bytes = { 0 };
		struct parsed_line line;

		int r = read_line_before(fd, &at, &bytes, &line);
		if (r == -EBADMSG)
			continue;
		if (r < 0)
			return r;

		const bool has_revision =
			line.kind == TIMELINE_BEFORE || line.kind == TIMELINE_AFTER;
		const bool is_lost = has_revision && strtoull(line.text, NULL, 10) > latest;
		if (is_lost && line.kind == TIMELINE_BEFORE)
			lost_step = line.number;
		if (is_lost || line.number == lost_step)
			end = at;
		else if (has_revision)
			*ret_last = line.number;
	}
	return end < 0 || ftruncate(fd, end) < 0 ? -EIO : 0;
}

static int open_for_appending(int dir_fd, const char *name, int create)
{
	return path_open(dir_fd, name, O_RDWR | O_APPEND | create, 0600);
}

int timeline_open(int dir_fd, uint64_t latest, int *ret_fd, uint64_t *ret_last)
{
	scoped_fd fd = open_for_appending(dir_fd, PRESENT_FILE, O_CREAT);

	int r = fd < 0 ? fd : cut_off_lost(fd, latest, ret_last);
	if (r < 0)
		return r;
	if (*ret_last == 0) {
		scoped_fd earlier_fd = open_for_appending(dir_fd, EARLIER_FILE, 0);

		if (earlier_fd >= 0 && cut_off_lost(earlier_fd, latest, ret_last) < 0)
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
	const size_t start = lines->size;

	int r = line_add(lines, fields, ARRAY_SIZE(fields));
	if (r == 0) {
		buffer_truncate(lines, lines->size - 1);
		r = buffer_printf(lines, "%s\n",
				  sum_of(lines->data + start, lines->size - start).text);
	}
	if (r < 0)
		buffer_truncate(lines, start);
	return r;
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

/* A rename is the removal of its source, perhaps that of its target, and then its arrival. */
static size_t find_renames(const struct reader *reader, struct step_rename *renames)
{
	const struct touch *touches = reader->touches;
	const char *texts = reader->texts.data;
	size_t count = 0;

	for (size_t i = 1; i < reader->touch_count; i++) {
		if (touches[i].kind != TIMELINE_MOVED_IN)
			continue;

		const char *to = texts + touches[i].offset;
		const bool replaces = i > 1 && strcmp(texts + touches[i - 1].offset, to) == 0;
		renames[count++] =
			(struct step_rename){ texts + touches[i - 1 - replaces].offset, to };
	}
	return count;
}

static int finish_step(struct reader *reader)
{
	if (reader->step.number == 0)
		return 0;

	scoped_free struct step_path *paths = calloc(reader->touch_count + 1, sizeof(*paths));
	scoped_free struct step_rename *renames = calloc(reader->touch_count + 1, sizeof(*renames));
	if (!paths || !renames)
		return -ENOMEM;
	reader->step.renames = renames;
	reader->step.rename_count = find_renames(reader, renames);
	reader->step.command = reader->command.data ?: "";
	reader->step.paths = paths;
	reader->step.path_count = fold_touches(reader, paths);

	int r = reader->visit(&reader->step, reader->context);
	reader->step = (struct timeline_step){ 0 };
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
		reader->step.ended = true;
		return 0;
	default:
		if (array_reserve(reader->touches, reader->touch_capacity,
				  reader->touch_count + 1) < 0)
			return -ENOMEM;
		reader->touches[reader->touch_count++] = (struct touch){ reader->texts.size, kind };
		return buffer_add(&reader->texts, text, strlen(text) + 1);
	}
}

static int take_line(struct reader *reader, char *text, size_t length)
{
	struct parsed_line line;

	if (reader->step.number == 0 && reader->first > 0 &&
	    strtoull(text, NULL, 10) < reader->first)
		return 0;

	int r = parse_line(text, length, &line);
	if (r == 0 && line.number != reader->step.number)
		r = finish_step(reader);
	if (r != 0)
		return r;
	reader->step.number = line.number;
	return take_field(reader, line.kind, line.text);
}

static int read_file(struct reader *reader, int dir_fd, const char *name)
{
	scoped_file *file = NULL;
	scoped_free char *line = NULL;
	size_t capacity = 0;
	ssize_t size;

	const int opened = path_open_stream(dir_fd, name, &file);
	if (opened < 0)
		return opened == -ENOENT ? 0 : opened;

	while ((size = getline(&line, &capacity, file)) > 0 && line[size - 1] == '\n') {
		int r = take_line(reader, line, (size_t)size - 1);
		if (r != 0)
			return r;
	}

	/* A line without its newline is still being written, unless another byte has that place. */
	if (size > 0 && is_sound(line, (size_t)size - 1))
		return -EBADMSG;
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
	return r < 0 ? store_fail(err, r, "read the steps") : r;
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

/* ---- Repairing ---- */

/* Keeps the steps that have their first line, and no damage before their end or the next step. */
static int keep_sound_steps(const struct buffer *text, struct buffer *kept)
{
	size_t step_start = 0; /* in `kept`, unless that step has ended */
	bool is_keeping = false;

	for (size_t at = 0, length; at < text->size; at += length + 1) {
		const char *start = text->data + at, *end = memchr(start, '\n', text->size - at);
		scoped_buffer copy = { 0 };
		struct parsed_line line;

		length = end ? (size_t)(end - start) : text->size - at;
		if (buffer_add(&copy, start, length) < 0)
			return -ENOMEM;
		if (!end || parse_line(copy.data, length, &line) < 0) {
			buffer_truncate(kept, step_start);
			is_keeping = false;
			continue;
		}
		if (line.kind == TIMELINE_TIME) {
			step_start = kept->size;
			is_keeping = true;
		}
		if (is_keeping && buffer_add(kept, start, length + 1) < 0)
			return -ENOMEM;
		if (line.kind == TIMELINE_END)
			step_start = kept->size;
	}
	return 0;
}

static int repair_file(int dir_fd, const char *name)
{
	scoped_fd fd = path_open(dir_fd, name, O_RDONLY, 0);
	scoped_buffer text = { 0 }, kept = { 0 };

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	return io_read_all(fd, SIZE_MAX, &text)
		       ?: keep_sound_steps(&text, &kept)
		       ?: replace_file(dir_fd, name, kept.data ?: "", kept.size);
}

int timeline_repair(int dir_fd, struct error *err)
{
	int r = repair_file(dir_fd, EARLIER_FILE) ?: repair_file(dir_fd, PRESENT_FILE);

	return r < 0 ? store_fail(err, r, "repair the steps") : 0;
}
