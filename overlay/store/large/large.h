/*
 * large.h - a body in a file of its own, less the chunks that it borrows.
 *
 * A clone borrows every chunk of its source, and copies one into its own file when it first changes
 * it. A body and all that descend from it are a family, numbered as its first file is. A file is
 * written only by the body that it was made for, and never once that is frozen; collect.h frees
 * what no body uses.
 *
 * Invariants
 *   LARGE1  The own file is never shorter than a size that a row says or is about to say, so
 *           shrinking it waits for the checkpoint that records the smaller size.
 *   LARGE2  Whatever lies in it past the body's size is stale, and is zeroed as the body grows.
 *   LARGE3  Before bytes whose sums a row may hold are overwritten, a marker file is durable. After
 *           a crash, a file with a marker is summed again; in any other, a wrong sum is damage.
 *   LARGE4  A last chunk that is borrowed ends where its lender's did.
 *
 * Threads: as for a body, except that the checkpoint's calls may come at any time.
 */
#pragma once

#include <sys/types.h>

#include "overlay/store/files/files.h"
#include "overlay/store/files/space.h"
#include "overlay/store/large/extents.h"
#include "overlay/store/large/sums.h"

/* What all of a store's large bodies use. */
struct large_home {
	struct files *files;
	struct space *space;
	struct sums sums;
};

struct large {
	struct large_home *home;
	uint64_t number, family; /* of its own file, and of the first */
	uint64_t unsummed;	 /* of the first file */
	uint64_t lender;	 /* the body that this handle was cloned from, or 0 */
	struct large *next;	 /* in a list of those that no body has any more */

	pthread_mutex_t lock; /* held to change the file or any of the rest */
	_Atomic uint64_t size;
	_Atomic uint64_t blocks, borrowed_blocks; /* of 512 bytes */
	struct extents extents;
	struct changed_sums *changed;
	uint64_t promised;	/* LARGE1 */
	uint64_t length;	/* of the file, once it has been measured */
	uint64_t stored_blocks; /* as the file's row says */
	bool measured;
	bool is_stored; /* the file has a row */
	bool has_marker;
	bool overwritten; /* since it was last captured */
};

/* A handle on what a row names. */
int large_open(struct large_home *home, struct txn *txn, const struct body_row *row,
	       struct large **ret);
int large_create(struct large_home *home, uint64_t number, struct large **ret);

/* Both accept NULL. The second is for one that no row names, and removes a file that has no row. */
void large_close(struct large *large);
void large_discard(struct large *large);

/* Lends one of the files that it reads from. */
int large_acquire(struct large *large, uint64_t number, struct lent_file *file,
		  struct summed_file *ret);

/* Brings `blocks` and `length` up to date. */
int large_measure(struct large *large, int fd);

/* ---- Reading ---- */

/* The range must lie within the body. */
int large_read(struct large *large, void *data, size_t size, uint64_t offset);
off_t large_seek(struct large *large, uint64_t offset, int whence);
int large_copy_to_file(struct large *large, int fd);

/* ---- Changing (large_change.c) ---- */

/* Both fill an empty body: with the start of `fd`, or with all of a frozen one. */
int large_fill(struct large *large, int fd, uint64_t size);
int large_borrow(struct large *large, struct large *source);

int large_write(struct large *large, const void *data, size_t size, uint64_t offset);
int large_truncate(struct large *large, uint64_t size);
int large_allocate(struct large *large, int mode, uint64_t offset, uint64_t length);

/* Takes whatever its own file holds as right: after a crash (LARGE3), or if it had no sums. */
int large_accept(struct large *large);
