/*
 * db.h - LMDB, as one ordered map whose rows are checksummed.
 *
 * Each value is followed by the number of the transaction that wrote it and a checksum of that, the
 * key and the value. One more row holds the sum of the others' checksums, so that a row cannot go
 * missing unnoticed. LMDB's own failures come out as a negative errno, damage as -EBADMSG.
 *
 * Threads: any number read, and one writes. A thread has one transaction at a time.
 */
#pragma once

#include "base/scope.h"
#include "overlay/store/pages.h"

#define DB_DATA_NAME "data.mdb"
#define DB_LOCK_NAME "lock.mdb"

struct db;

enum db_access {
	DB_READ,
	DB_WRITE,
	DB_CREATE,
};

/* What a transaction returns lasts until it ends or writes. */
struct txn {
	struct db *db;
	struct MDB_txn *mdb;
	uint64_t sum; /* of checksums; kept while writing */
};

struct db_row {
	struct bytes key, value;
};

/* Until db_verify() has passed, reading a file that may be damaged is not safe. */
int db_open(int dir_fd, enum db_access access, struct db **ret);
void db_close(struct db *db);

/* Checks every page and row. Another process may be writing. */
int db_verify(struct db *db);

/* The number of the last transaction, and the bytes that rows take. */
uint64_t db_transaction(struct db *db);
uint64_t db_bytes(struct db *db);

/* A NULL db has no rows. */
int db_read(struct db *db, struct txn *txn);
void db_end(struct txn *txn);
#define scoped_txn scoped(db_end) struct txn

/* Commits what `change` does, durably. It is called again if the map has to grow. */
int db_write(struct db *db, int (*change)(struct txn *txn, void *context), void *context);

/* These give -ENOENT where there is no such row. */
int db_get(struct txn *txn, struct bytes key, struct bytes *ret);
int db_delete(struct txn *txn, struct bytes key);

/* The first row from `from` on, if its key shares the first `shared` bytes of that. */
int db_seek(struct txn *txn, struct bytes from, size_t shared, struct db_row *ret);

/* Visits those rows in order. The visitor must not write. */
int db_scan(struct txn *txn, struct bytes from, size_t shared, row_visitor *visit, void *context);

int db_put(struct txn *txn, struct bytes key, struct bytes value);

/* Puts into an empty db the newest intact copy of each row in the damaged data file `fd`. */
int db_salvage(struct txn *txn, int fd);
