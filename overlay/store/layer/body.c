#include "overlay/store/body.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/io.h"
#include "overlay/store/layer/internal.h"
#include "overlay/store/layer/small.h"

/* A gap this long is kept as a hole, which takes a file. Assemblers leave shorter ones. */
#define HOLE_BYTES_MIN ((uint64_t)32 << 10)
#define ALLOCATION_BYTES 4096 /* st_blocks grows by this much, as on ext4 */
#define LARGE_BYTES_MAX ((uint64_t)INT64_MAX)

int body_create(struct store *store, struct body **ret)
{
	if (store->access != STORE_WRITE)
		return -EROFS;
	return bodies_create(&store->bodies, store->bodies.next_id++, store->holds.revision, ret);
}

int body_open(struct store *store, uint64_t id, struct body **ret)
{
	return bodies_open(&store->bodies, id, ret);
}

uint64_t body_id(const struct body *body)
{
	return body ? body->id : 0;
}

uint64_t body_size(const struct body *body)
{
	return body ? body->size : 0;
}

uint64_t body_blocks(const struct body *body)
{
	if (!body)
		return 0;

	scoped_lock(&body->bodies->table_lock);
	if (body->large)
		return body->large->blocks + body->large->borrowed_blocks;
	return roundup(body->size, ALLOCATION_BYTES) / SECTOR_BYTES;
}

bool body_is_frozen(const struct body *body)
{
	return body && body->revision != body->bodies->holds->revision;
}

ssize_t body_read(struct body *body, void *data, size_t size, uint64_t offset)
{
	if (offset >= body_size(body))
		return 0;
	size = MIN(size, body->size - offset);

	int r = body->large ? large_read(body->large, data, size, offset)
			    : small_read(body, data, size, offset);
	return r < 0 ? r : (ssize_t)size;
}

int body_read_all(struct body *body, size_t limit, struct buffer *buffer)
{
	size_t before = buffer->size;

	if (body_size(body) > limit)
		return -EFBIG;

	void *room = buffer_extend(buffer, body_size(body));
	if (!room)
		return -ENOMEM;

	ssize_t n = body_read(body, room, body_size(body), 0);
	if (n < 0)
		buffer_truncate(buffer, before);
	return n < 0 ? (int)n : 0;
}

off_t body_seek(struct body *body, uint64_t offset, int whence)
{
	if (whence != SEEK_DATA && whence != SEEK_HOLE)
		return -EINVAL;
	if (offset >= body_size(body))
		return -ENXIO;
	if (body->large)
		return large_seek(body->large, offset, whence);
	return (off_t)(whence == SEEK_DATA ? offset : body->size);
}

int body_copy_to_file(struct body *body, int fd)
{
	scoped_buffer bytes = { 0 };

	if (body && body->large)
		return large_copy_to_file(body->large, fd);

	int r = body_read_all(body, SMALL_BYTES_MAX, &bytes);
	return r < 0 ? r : io_write_at(fd, bytes.data, bytes.size, 0);
}

/* Gives the body a file unless it can stay small with data from `start` to `end`. */
static int choose_form(struct body *body, uint64_t start, uint64_t end)
{
	if (start > end || end > LARGE_BYTES_MAX)
		return -EFBIG;
	if (body->large || (end <= SMALL_BYTES_MAX && start < body->size + HOLE_BYTES_MIN))
		return 0;
	return small_promote(body);
}

/* A change that failed may still have written a part. */
static int end_large_change(struct body *body, int result)
{
	body->size = body->large->size;
	body_note_change(body);
	return result;
}

/* INTENT1. What a change that failed has done, the log cannot say. */
static int gather(struct body *body, int result, struct intent intent)
{
	intent.body = body->id;
	if (result == 0)
		intents_gather(body->bodies->intents, &intent);
	else
		intents_spoil(body->bodies->intents);
	return result;
}

static int write_bytes(struct body *body, const void *data, size_t size, uint64_t offset)
{
	int r = choose_form(body, offset, offset + size);
	if (r < 0)
		return r;
	if (body->large)
		return end_large_change(body, large_write(body->large, data, size, offset));
	return small_change(body, MAX(body->size, offset + size), (struct bytes){ data, size },
			    offset);
}

int body_write(struct body *body, const void *data, size_t size, uint64_t offset)
{
	if (size == 0)
		return 0;
	return gather(body, write_bytes(body, data, size, offset),
		      (struct intent){ INTENT_WRITE, .offset = offset, .data = { data, size } });
}

/* The old file stays whole until a row says that it is no longer the body's. */
static void leave_file(struct body *body)
{
	pthread_mutex_lock(&body->bodies->content_lock);
	body_set_large(body, NULL);
	body_note_change(body);
	pthread_mutex_unlock(&body->bodies->content_lock);
	bodies_remove_unused(body->bodies);
}

static int set_size(struct body *body, uint64_t size)
{
	if (body->large && size == 0) {
		leave_file(body);
		return 0;
	}
	if (!body->large && size == body->size)
		return 0;

	int r = choose_form(body, size, size);
	if (r < 0)
		return r;
	if (body->large)
		return end_large_change(body, large_truncate(body->large, size));
	return small_change(body, size, (struct bytes){ 0 }, 0);
}

int body_truncate(struct body *body, uint64_t size)
{
	return gather(body, set_size(body, size), (struct intent){ INTENT_TRUNCATE, .size = size });
}

int body_allocate(struct body *body, int mode, uint64_t offset, uint64_t length)
{
	int action = mode & ~FALLOC_FL_KEEP_SIZE;

	if ((action != 0 && action != FALLOC_FL_PUNCH_HOLE && action != FALLOC_FL_ZERO_RANGE) ||
	    mode == FALLOC_FL_PUNCH_HOLE)
		return -EOPNOTSUPP;
	if (length == 0)
		return -EINVAL;
	if (offset > LARGE_BYTES_MAX || length > LARGE_BYTES_MAX - offset)
		return -EFBIG;

	int r = body->large ? 0 : small_promote(body);
	if (r == 0)
		r = end_large_change(body, large_allocate(body->large, mode, offset, length));
	return gather(
		body, r,
		(struct intent){ INTENT_ALLOCATE, .offset = offset, .size = length, .mode = mode });
}

int body_from_bytes(struct store *store, const void *data, size_t size, struct body **ret)
{
	scoped_body *body = NULL;

	int r = body_create(store, &body);
	if (r == 0)
		r = body_write(body, data, size, 0);
	if (r == 0)
		*ret = take_ptr(body);
	return r;
}

static int fill_from_file(struct body *body, int fd, uint64_t size)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return negative_errno();
	if (size > SMALL_BYTES_MAX ||
	    size >= (uint64_t)st.st_blocks * SECTOR_BYTES + HOLE_BYTES_MIN) {
		body->round = 0;

		int r = small_promote(body);
		return r < 0 ? r : end_large_change(body, large_fill(body->large, fd, size));
	}

	scoped_free void *data = calloc(size + 1, 1);
	if (!data)
		return -ENOMEM;

	ssize_t n = io_read_at(fd, data, size, 0);
	return n < 0 ? (int)n : body_write(body, data, size, 0);
}

int body_from_file(struct store *store, int fd, uint64_t size, struct body **ret)
{
	scoped_body *body = NULL;

	int r = body_create(store, &body);
	if (r == 0)
		r = fill_from_file(body, fd, size);
	if (r == 0)
		*ret = take_ptr(body);
	return r;
}

/* The next checkpoint has to store the source's chunks, even if no row names the source. */
static void lend(struct body *source)
{
	struct bodies *bodies = source->bodies;
	const bool was_frozen = body_is_frozen(source);

	pthread_mutex_lock(&bodies->table_lock);
	const bool has_row = source->names > 0;
	source->tracked = true;
	pthread_mutex_unlock(&bodies->table_lock);

	if (!was_frozen)
		source->revision = 0;
	if (!was_frozen || !has_row)
		body_note_change(source);
}

int body_borrow(struct body *body, struct body *source)
{
	struct bodies *bodies = body->bodies;
	struct large *large = NULL;

	int r = large_create(&bodies->large_home, bodies->next_file++, &large);
	if (r == 0)
		r = large_borrow(large, source->large);
	if (r < 0) {
		large_discard(large);
		return r;
	}

	lend(source);
	large->lender = source->id;
	if (!body_is_in_log(source))
		body->round = 0;

	scoped_lock(&bodies->content_lock);
	body_set_large(body, large);
	return gather(body, 0, (struct intent){ INTENT_BORROW, .source = source->id });
}

static int fill_from_body(struct body *body, struct body *source, uint64_t size)
{
	scoped_buffer bytes = { 0 };

	if (source->large)
		return body_borrow(body, source);

	int r = body_read_all(source, SMALL_BYTES_MAX, &bytes);
	return r < 0 ? r : body_write(body, bytes.data, MIN(size, bytes.size), 0);
}

int body_clone(struct store *store, struct body *source, uint64_t size, struct body **ret)
{
	scoped_body *body = NULL;

	int r = body_create(store, &body);
	if (r == 0 && size > 0 && body_size(source) > 0)
		r = fill_from_body(body, source, size);
	if (r == 0 && size != body->size)
		r = body_truncate(body, size);
	if (r == 0)
		*ret = take_ptr(body);
	return r;
}
