/*
 * index.h - the entries of git's index. See gitformat-index(5).
 *
 * Versions 2 to 4 are read, with either hash, split or whole. The input is untrusted: whatever is
 * malformed, out of order or in need of an unknown extension is -EBADMSG, and paths that expand to
 * more than GIT_FILE_BYTES_MAX are -EFBIG. The checksum is not verified here.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "git/format/oid.h"
#include "overlay/store/rows.h"

#define INDEX_SIGNATURE "DIRC"
#define INDEX_STAT_BYTES 40

/* An entry's flags. The upper half is written only after INDEX_EXTENDED. */
#define INDEX_NAME_MASK 0x0fffU
#define INDEX_STAGE_MASK 0x3000U
#define INDEX_EXTENDED 0x4000U
#define INDEX_ASSUME_VALID 0x8000U
#define INDEX_INTENT_TO_ADD 0x20000000U
#define INDEX_SKIP_WORKTREE 0x40000000U

#define INDEX_MODE_SUBMODULE 0160000

struct index_entry {
	const uint8_t *stat; /* INDEX_STAT_BYTES as in the file, and then the object's name */
	size_t path;	     /* an offset in the index's `paths` */
	uint32_t mode;
	uint32_t flags; /* without the name's length and INDEX_EXTENDED */
};

/* A zeroed struct is an empty index. */
struct index {
	struct index_entry *entries; /* by path, then stage */
	size_t count, capacity;
	size_t hash_size; /* 0 if there is no file */
	bool split;
	bool sparse; /* some entries may stand for whole directories */
	struct buffer paths, file, shared_file;
};

/* Reads the files of one git directory. */
struct git_reader {
	/* Fills an empty buffer, or gives -ENOENT. */
	int (*read)(void *context, const char *name, struct buffer *content);
	void *context;
};

/* Fills a zeroed struct, which is to be freed even on failure. A missing file has no entries. */
int index_load(const struct git_reader *reader, const char *name, struct index *index);

void index_free(struct index *index);
#define scoped_index scoped(index_free) struct index

static inline const char *index_path(const struct index *index, const struct index_entry *entry)
{
	return index->paths.data + entry->path;
}

static inline struct oid index_oid(const struct index *index, const struct index_entry *entry)
{
	return oid_from_bytes(entry->stat + INDEX_STAT_BYTES, index->hash_size);
}

/* What an entry remembers of the working file. Its inode and size are cut to 32 bits. */
struct fingerprint index_version(const struct index_entry *entry);

/* The first entry whose path is not less than this one; `count` if there is none. */
size_t index_seek(const struct index *index, const char *path);

/* The first entry with this path, or NULL. */
const struct index_entry *index_find(const struct index *index, const char *path);

/* Whether any entry lies beneath this directory. */
bool index_has_directory(const struct index *index, const char *path);

/* Whether two entries stage the same thing. What they remember of the working file is ignored. */
bool index_entry_same(const struct index *a, const struct index_entry *in_a, const struct index *b,
		      const struct index_entry *in_b);

/* Whether one is at most a refreshed copy of the other. */
bool index_same(const struct index *a, const struct index *b);
