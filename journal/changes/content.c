#include "journal/changes/content.h"

#include <string.h>
#include <sys/param.h>

#include "base/io.h"
#include "base/path.h"
#include "overlay/store/body.h"
#include "overlay/tree/xattrs.h"

#define PIECE_BYTES ((size_t)256 << 10)

/* An open side: a body, a host file, or a host symlink held with O_PATH. */
struct side_reader {
	const struct change_side *side;
	uint64_t size;
	struct body *body;
	int fd;
};

static void reader_close(struct side_reader *reader)
{
	body_close(reader->body);
	close_fd_at(&reader->fd);
}
#define scoped_reader scoped(reader_close) struct side_reader

static struct store *store_of(const struct change_list *list, const struct change_side *side)
{
	return side->is_foreign ? list->source.since_store : list->source.store;
}

static int check_version(int fd, const struct change_side *side)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return negative_errno();

	struct fingerprint now = fingerprint_of(&st);
	if (S_ISDIR(now.mode) && S_ISDIR(side->base.mode))
		return 0;
	return fingerprint_same_content(&now, &side->base) ? 0 : -ESTALE;
}

/* With O_PATH, so that a device or a FIFO that has taken the file's place is never opened. */
static int locate_origin(const struct change_side *side)
{
	scoped_fd fd = path_open(AT_FDCWD, side->origin, O_PATH, 0);

	if (fd < 0)
		return path_leads_nowhere(fd) ? -ESTALE : fd;

	int r = check_version(fd, side);
	return r < 0 ? r : take_fd(&fd);
}

static int open_origin(const struct change_side *side)
{
	scoped_fd located = locate_origin(side);

	if (located < 0 || S_ISLNK(side->mode))
		return take_fd(&located);

	int fd = open(path_of_fd(located).text, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : fd;
}

static int reader_open(const struct change_list *list, const struct change_side *side,
		       struct side_reader *reader)
{
	reader->side = side;
	if (!S_ISREG(side->mode) && !S_ISLNK(side->mode))
		return 0;
	if (side->stored) {
		int r = body_open(store_of(list, side), side->body, &reader->body);

		reader->size = body_size(reader->body);
		return r;
	}
	reader->size = side->base.size;
	reader->fd = open_origin(side);
	return reader->fd < 0 ? reader->fd : 0;
}

/* Reads exactly `size` bytes. A symlink's target fits in one piece, so its offset is 0. */
static int reader_read(const struct side_reader *reader, char *data, size_t size, uint64_t offset)
{
	ssize_t n;

	if (size == 0)
		return 0;
	if (reader->fd < 0) {
		n = body_read(reader->body, data, size, offset);
	} else if (S_ISLNK(reader->side->mode)) {
		n = readlinkat(reader->fd, "", data, size);
		n = n < 0 ? negative_errno() : n;
	} else {
		n = io_read_at(reader->fd, data, size, offset);
	}
	if (n < 0)
		return (int)n;
	if ((size_t)n < size)
		return reader->fd < 0 ? -EBADMSG : -ESTALE;
	return 0;
}

/* The host may have written to its file while that was being read. */
static int reader_finish(const struct side_reader *reader)
{
	return reader->fd < 0 ? 0 : check_version(reader->fd, reader->side);
}

int content_read(const struct change_list *list, const struct change_side *side, size_t limit,
		 struct buffer *buffer)
{
	scoped_reader reader = { .fd = -1 };
	size_t start = buffer->size;
	int r = reader_open(list, side, &reader);

	if (r < 0)
		return r;
	if (reader.size > limit)
		return -EFBIG;

	char *room = buffer_extend(buffer, (size_t)reader.size);
	if (!room)
		return -ENOMEM;
	r = reader_read(&reader, room, (size_t)reader.size, 0);
	if (r == 0)
		r = reader_finish(&reader);
	if (r < 0)
		buffer_truncate(buffer, start);
	return r;
}

int content_stream(const struct change_list *list, const struct change_side *side,
		   int (*take)(const char *data, size_t size, void *context), void *context)
{
	scoped_reader reader = { .fd = -1 };
	int r = reader_open(list, side, &reader);

	if (r < 0 || reader.size == 0)
		return r;

	scoped_free char *piece = malloc(MIN(PIECE_BYTES, reader.size));
	if (!piece)
		return -ENOMEM;
	for (uint64_t offset = 0; r == 0 && offset < reader.size; offset += PIECE_BYTES) {
		size_t size = MIN(PIECE_BYTES, reader.size - offset);

		r = reader_read(&reader, piece, size, offset);
		if (r == 0)
			r = take(piece, size, context);
	}
	return r != 0 ? r : reader_finish(&reader);
}

bool content_starts_with(const struct change_list *list, const struct change_side *side,
			 const char *bytes, size_t size)
{
	scoped_reader reader = { .fd = -1 };
	scoped_free char *start = malloc(size);

	return start && reader_open(list, side, &reader) == 0 && reader.size >= size &&
	       reader_read(&reader, start, size, 0) == 0 && memcmp(start, bytes, size) == 0;
}

struct side_comparison {
	const struct side_reader *other;
	char *piece;
	uint64_t offset;
};

/* 1 at the first difference. */
static int compare_piece(const char *data, size_t size, void *context)
{
	struct side_comparison *comparison = context;

	if (size > comparison->other->size - comparison->offset)
		return 1;

	int r = reader_read(comparison->other, comparison->piece, size, comparison->offset);
	comparison->offset += size;
	return r < 0 ? r : memcmp(data, comparison->piece, size) != 0;
}

int content_equal(const struct change_list *list, const struct change_side *a,
		  const struct change_side *b)
{
	scoped_reader other = { .fd = -1 };

	if (a->stored && b->stored && a->body == b->body && a->is_foreign == b->is_foreign)
		return 1;
	if (a->size != b->size || a->size == 0)
		return a->size == b->size;

	int r = reader_open(list, b, &other);
	if (r < 0)
		return r;

	scoped_free char *piece = malloc(MIN(PIECE_BYTES, other.size) + 1);
	if (!piece)
		return -ENOMEM;

	struct side_comparison comparison = { &other, piece };
	r = content_stream(list, a, compare_piece, &comparison);
	if (r != 0)
		return r < 0 ? r : 0;
	r = reader_finish(&other);
	return r < 0 ? r : comparison.offset == other.size;
}

int content_copy_to_file(const struct change_list *list, const struct change_side *side, int fd)
{
	scoped_reader reader = { .fd = -1 };
	int r = reader_open(list, side, &reader);

	if (r < 0 || reader.size == 0)
		return r;
	if (reader.fd < 0)
		return body_copy_to_file(reader.body, fd);
	r = io_copy_file(reader.fd, fd, reader.size);
	return r < 0 ? r : reader_finish(&reader);
}

int content_read_xattrs(const struct change_list *list, const struct change_side *side,
			struct buffer *set)
{
	if (side->xattrs_stored) {
		scoped_body *body = NULL;
		int r = body_open(store_of(list, side), side->xattrs, &body);

		return r < 0 ? r : body_read_all(body, XATTRS_BYTES_MAX, set);
	}
	if (!S_ISREG(side->mode) && !S_ISDIR(side->mode))
		return 0;

	scoped_fd fd = locate_origin(side);
	return fd < 0 ? fd : xattrs_from_file(fd, set);
}

struct change_side content_of_host(const char *path, const struct stat *st)
{
	struct fingerprint base = fingerprint_of(st);

	return (struct change_side){
		.flags = NODE_HOST,
		.mode = base.mode,
		.uid = base.uid,
		.gid = base.gid,
		.size = base.size,
		.mtime_ns = base.mtime_ns,
		.origin = path,
		.base = base,
	};
}
