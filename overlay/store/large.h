/*
 * large.h - a body in a file of its own, written in place.
 *
 * Invariants
 *   L1  The file is never shorter than a size that a row says or is about to say, so shrinking it
 *       waits for the checkpoint that records the smaller size.
 *   L2  Whatever lies in the file past the body's size is stale, and is zeroed as the body grows.
 *
 * Threads: as for a body, except that a checkpoint may call large_promise() and large_settle() at
 * any time.
 */
#pragma once

#include <sys/types.h>

#include "overlay/store/files.h"
#include "overlay/store/schema.h"
#include "overlay/store/space.h"

struct large {
	struct files *files;
	struct space *space;
	uint64_t number;
	struct large *next; /* in the list of those to be removed */

	pthread_mutex_t lock; /* held to change the file or any of the rest */
	_Atomic uint64_t size, blocks;
	uint64_t promised; /* L1 */
	uint64_t length;   /* of the file, once it has been measured */
	bool measured;
};

/* A handle on the file that a row names. NULL if memory ran out. */
struct large *large_open(struct files *files, struct space *space, const struct body_row *row);
int large_create(struct files *files, struct space *space, uint64_t number, struct large **ret);

/* Both accept NULL. The second removes the file too. */
void large_close(struct large *large);
void large_remove(struct large *large);

/* The range must lie within the body. */
int large_read(struct large *large, void *data, size_t size, uint64_t offset);
off_t large_seek(struct large *large, uint64_t offset, int whence);

/* Lends the file, having checked that it holds the whole body. */
int large_acquire(struct large *large, struct open_file *ret);

/* Fills an empty body with the start of `fd`. */
int large_fill(struct large *large, int fd, uint64_t size);
int large_write(struct large *large, const void *data, size_t size, uint64_t offset);
int large_truncate(struct large *large, uint64_t size);
int large_allocate(struct large *large, int mode, uint64_t offset, uint64_t length);

/* Fills in the row that a checkpoint will write, and starts the data on its way to the disk. */
void large_promise(struct large *large, struct body_row *row);

/* A row with this size is now durable. */
void large_settle(struct large *large, uint64_t size);
