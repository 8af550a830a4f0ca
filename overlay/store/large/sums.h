/*
 * sums.h - the checksums of the files that hold large bodies.
 *
 * Each block has a sum, so that a small read or write touches no more than it must. A block of
 * zeros has the sum 0, and bytes past a file's size count as zeros. The sums of a chunk are one
 * row, which is left out if they are all 0. Sums that have changed stay in memory until a
 * checkpoint has written them.
 *
 * A file's first `unsummed` chunks are different: they are a reflink of a huge host file, which is
 * made without reading it. One that has no row has a single sum instead, of its blocks' sums, so
 * that the reflink still takes next to no room. Those are worked out afterwards, in order, and a
 * chunk is taken on trust only until then. Nothing in format 1 has sums.
 *
 * Threads: any may read. Calls that take a file's `changed` list are kept apart by the caller, from
 * each other and, if they alter a sum, from reads of that file.
 */
#pragma once

#include "base/table.h"
#include "overlay/store/db/schema.h"

#define SUMMED_BYTES ((uint64_t)4096) /* a block */
#define CHUNK_BLOCKS 32
#define LARGE_CHUNK_BYTES (CHUNK_BLOCKS * SUMMED_BYTES)

struct chunk_sums {
	uint64_t file, chunk;
	uint32_t blocks[CHUNK_BLOCKS];
	bool needs_row; /* even if they are all 0 */
};

struct changed_sums {
	struct table_link link;
	struct changed_sums *next; /* of the same file */
	struct chunk_sums sums;
	bool is_captured; /* and not changed since */
};

struct sums {
	struct db *_Atomic *db;
	struct txn *txn; /* if set, rows are read in this instead */

	pthread_mutex_t lock; /* for the table */
	struct table changed;
};

/* An open file, as one body sees it. */
struct summed_file {
	struct sums *sums;
	int fd;
	uint64_t number, size, unsummed;
};

static inline uint64_t chunks_in(uint64_t size)
{
	return (size + LARGE_CHUNK_BYTES - 1) / LARGE_CHUNK_BYTES;
}

/* The caller has set `db` or `txn`. */
int sums_init(struct sums *sums);
void sums_free(struct sums *sums);

uint32_t sum_of_block(const void *block);

/* Reads within one chunk. A wrong sum or a short file is -EBADMSG. */
int sums_read(const struct summed_file *file, void *data, size_t size, uint64_t offset);

/* The first chunk from `chunk` on that has data or sums; if none, one that is past the end. */
int sums_next_chunk(const struct summed_file *file, uint64_t chunk, uint64_t *ret);

/* Checks from *chunk up to `end`. With -EBADMSG, *chunk is the first that is damaged. */
int sums_check(const struct summed_file *file, uint64_t *chunk, uint64_t end);

/* Gives a chunk's sums for the caller to change. One that had none is summed first. */
int sums_change(const struct summed_file *file, uint64_t chunk, struct changed_sums **changed,
		struct chunk_sums **ret);

/* Gives `to`, which has received a copy of a chunk, the sums that it had in `from`. */
int sums_copy(const struct summed_file *from, const struct summed_file *to, uint64_t chunk,
	      struct changed_sums **changed);

/* Takes what the file holds as right, in a whole chunk or a part of one that has changed. */
int sums_accept(const struct summed_file *file, uint64_t start, uint64_t end,
		struct changed_sums **changed);

/* Frees those that are captured, or all. */
void sums_forget_captured(struct sums *sums, struct changed_sums **changed);
void sums_forget_all(struct sums *sums, struct changed_sums **changed);

/* ---- Rows ---- */

int sums_put(struct txn *txn, const struct chunk_sums *sums);
int sums_delete(struct txn *txn, uint64_t file, uint64_t first, uint64_t end);

/* A reflink's sums are due from a chunk on. Finding one gives -ENOENT if there is none. */
int sums_set_due(struct txn *txn, uint64_t file, uint64_t chunk);
int sums_end_due(struct txn *txn, uint64_t file);
int sums_next_due(struct txn *txn, uint64_t *ret_file);

/* Reads about `bytes` more of such a file, which may be being changed, and writes those sums. */
int sums_catch_up(struct txn *txn, const struct summed_file *file, uint64_t bytes);
