/*
 * body.h - runs of bytes in the store: file content, symlink targets and xattrs.
 *
 * Small bodies are packed together and make no host inode; large or sparse ones get a file each,
 * through a bounded cache of descriptors. Every byte that is read is checked against a checksum. A
 * body knows its own size. Handles are counted, and opening an id twice gives the same handle.
 *
 * A frozen body must not be changed: clone it and change the clone, which for a large body copies
 * only the chunks that change. Changes are durable after the next checkpoint or store_sync(). They
 * fail with -ENOSPC, harming nothing, when the disk or the quota is full; a checkpoint may then
 * make room.
 *
 * Threads: calls that read a body may run together; the caller keeps a call that changes it apart
 * from all others on that body. Checkpoints may run at any time. body_id(), body_size(),
 * body_blocks(), body_is_frozen(), body_ref() and body_close() never wait for a read or a sync,
 * may be called at any time, and take NULL as the empty body.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "overlay/store/store.h"

struct body;

int body_create(struct store *store, struct body **ret);

/* Id 0 gives NULL, the empty body, which every call that only reads accepts. */
int body_open(struct store *store, uint64_t id, struct body **ret);
struct body *body_ref(struct body *body);
void body_close(struct body *body);

static inline void body_close_at(struct body **body)
{
	body_close(*body);
}
#define scoped_body scoped(body_close_at) struct body

/* New bodies of `size` bytes, from the start of the source and padded with zeros. Holes stay.
 * Cloning a large body freezes it. */
int body_from_bytes(struct store *store, const void *data, size_t size, struct body **ret);
int body_from_file(struct store *store, int fd, uint64_t size, struct body **ret);
int body_clone(struct store *store, struct body *source, uint64_t size, struct body **ret);

uint64_t body_id(const struct body *body);
uint64_t body_size(const struct body *body);
uint64_t body_blocks(const struct body *body); /* of 512 bytes, for st_blocks */
bool body_is_frozen(const struct body *body);

/* Returns the count, which is short only at the end. */
ssize_t body_read(struct body *body, void *data, size_t size, uint64_t offset);

/* Adds the whole body to the buffer; -EFBIG if it has more than `limit` bytes. */
int body_read_all(struct body *body, size_t limit, struct buffer *buffer);

/* As lseek() with SEEK_DATA or SEEK_HOLE. */
off_t body_seek(struct body *body, uint64_t offset, int whence);

/* Fills the empty file `fd`, as io_copy_file() does. */
int body_copy_to_file(struct body *body, int fd);

int body_write(struct body *body, const void *data, size_t size, uint64_t offset);
int body_truncate(struct body *body, uint64_t size);

/* As fallocate(), with 0 or FALLOC_FL_KEEP_SIZE, _PUNCH_HOLE and _ZERO_RANGE. */
int body_allocate(struct body *body, int mode, uint64_t offset, uint64_t length);
