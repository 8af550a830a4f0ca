/*
 * schema.h - the keys and values of the layer. docs/internals/store.md has the table.
 *
 * Nodes and entries are versioned: the stem of the key is followed by the complement of a
 * revision, so the newest version comes first. An empty value says that the row was dropped.
 * Decoding gives 0 or -EBADMSG.
 */
#pragma once

#include "overlay/store/db/db.h"
#include "overlay/store/rows.h"

#define STORE_FORMAT 2
#define FIRST_REVISION 1 /* the empty layer */

/* A body up to this size may be packed. */
#define SMALL_BYTES_MAX ((size_t)128 << 10)

/* The first byte of a key. Stored: never renumber. */
enum table_tag {
	TABLE_BODIES = 'B',
	TABLE_DEVICES = 'D',
	TABLE_ENTRIES = 'E',
	TABLE_FILES = 'F',
	TABLE_GARBAGE = 'G', /* families that collect.h has to look at */
	TABLE_HEADER = 'H',
	TABLE_INODES = 'I',
	TABLE_EPOCH = 'J', /* of intents.h */
	TABLE_SUMS = 'K',
	TABLE_MARK = 'M',
	TABLE_NODES = 'N',
	TABLE_OUTDATED = 'O', /* versions that are kept only for a hold */
	TABLE_READS = 'R',
	TABLE_SNAPSHOTS = 'S',
	TABLE_UNSUMMED = 'U', /* reflinks whose sums are due; see sums.h */
	TABLE_EXTENTS = 'X',
};

#define SECTOR_BYTES 512
#define NUMBERED_KEY_BYTES (1 + sizeof(uint64_t))

struct layer_header {
	uint64_t revision;   /* the last that was written */
	uint64_t sweep_from; /* holds from this revision on may have ended; 0 if none has */
	uint64_t next_node, next_body, next_file;
	uint64_t pack_bytes, packed_bytes; /* of all packs, and the part that rows point to */
	uint64_t file_bytes;		   /* of large bodies */
	uint32_t pack;			   /* the one being filled */
};

/* Where a packed body lies. Its checksum, seeded with its id, follows it. */
struct pack_place {
	uint32_t pack; /* 0: nowhere */
	uint32_t offset;
};

/* A body has a row while `names`, the count of its mentions in versions of nodes, is not 0. */
struct body_row {
	uint64_t id;
	uint64_t revision; /* in which it was made */
	uint64_t size;
	struct pack_place place;
	uint32_t names;

	/* A large body's, as in large.h; else 0. In format 1, `family` and what follows are 0. */
	uint64_t file, blocks;
	uint64_t family, borrowed_blocks, unsummed;
};

/* A large body's file. It outlives the body that it was made for, while others borrow from it. */
struct file_row {
	uint64_t family, number;
	uint64_t owner, size, blocks;
};

/* What a body of this size takes in a pack. */
static inline size_t packed_bytes(uint64_t size)
{
	return (size_t)size + CHECKSUM_BYTES;
}

struct layer_header empty_header(void);

/* Counts a packed body's bytes into a header, or with a `sign` of -1 out of it. */
void header_count_body(struct layer_header *header, const struct body_row *body, int sign);

#define NODE_BODIES 4

/* The ids of the bodies that a node names, or zeros. */
struct node_bodies {
	uint64_t ids[NODE_BODIES];
};
struct node_bodies node_row_bodies(const struct node_row *node);

/* Whether store_find_inode() knows the node. */
bool node_row_is_indexed(const struct node_row *node);

void key_of_table(struct encoding *key, enum table_tag table);
void key_of_number(struct encoding *key, enum table_tag table, uint64_t number);
void key_of_entry(struct encoding *key, uint64_t dir, const char *name);
void key_of_inode(struct encoding *key, const struct node_row *node);
void key_of_snapshot(struct encoding *key, const char *name);
void key_of_read(struct encoding *key, const char *host_path);

/* The number that follows a key's table, or 0 if there is none. */
uint64_t key_number(struct bytes key);

/* Versioned keys */
void key_add_revision(struct encoding *key, uint64_t revision);
bool key_is_versioned(struct bytes key);
uint64_t key_revision(struct bytes key);
struct bytes key_stem(struct bytes key);

void encode_node(struct encoding *value, const struct node_row *node);
void encode_entry(struct encoding *value, const struct entry_row *entry);
void encode_fingerprint(struct encoding *value, const struct fingerprint *version);

int decode_node(struct db_row row, struct node_row *ret);
int decode_entry(struct db_row row, struct entry_row *ret);
int decode_fingerprint(struct bytes value, struct fingerprint *ret);
int decode_number(struct bytes value, uint64_t *ret);

int table_scan(struct txn *txn, enum table_tag table, row_visitor *visit, void *context);
int table_copy(struct txn *from, enum table_tag table, struct txn *to);

/* The rows that are not versioned. Getting gives -ENOENT where there is none. */
int header_get(struct txn *txn, struct layer_header *ret);
int header_put(struct txn *txn, const struct layer_header *header);
int number_get(struct txn *txn, const struct encoding *key, uint64_t *ret);
int number_put(struct txn *txn, const struct encoding *key, uint64_t number);
int body_row_get(struct txn *txn, uint64_t id, struct body_row *ret);
int body_row_put(struct txn *txn, const struct body_row *body); /* or deletes, with no names */
int body_rows_scan(struct txn *txn, uint64_t first_id,
		   int (*visit)(const struct body_row *body, void *context), void *context);

/* Getting takes the family and the number from the row. The header's bytes are kept in step. */
int file_row_get(struct txn *txn, struct file_row *row);
int file_row_put(struct txn *txn, const struct file_row *row, struct layer_header *header);
int file_row_delete(struct txn *txn, const struct file_row *row, struct layer_header *header);

/* Of one family, or with 0 of all. */
int file_rows_scan(struct txn *txn, uint64_t family,
		   int (*visit)(const struct file_row *row, void *context), void *context);

int garbage_row_put(struct txn *txn, uint64_t family);
int garbage_row_delete(struct txn *txn, uint64_t family);
int garbage_row_next(struct txn *txn, uint64_t after, uint64_t *ret_family);
