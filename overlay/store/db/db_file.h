/*
 * db_file.h - LMDB: its file, a map that grows with it, and transactions. db.h adds the rows.
 *
 * LMDB's own failures come out as a negative errno, damage as -EBADMSG.
 *
 * Threads: any number read, and one writes. A thread has one transaction at a time.
 */
#pragma once

#include "base/error.h"
#include "base/scope.h"
#include "overlay/store/db/pages.h"

#define DB_DATA_NAME "data.mdb"
#define DB_LOCK_NAME "lock.mdb"

/* Of what races with a writer. Each is lost only to a commit within the same few microseconds. */
#define DB_RACE_TRIES 100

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
	uint64_t sum;	    /* of checksums; kept while writing */
	const void *in_map; /* any address there, if it writes */
};

/* pages.h reads the files of LMDB 0.9, so no other may write one. */
int db_check_library(struct error *err);

/* Until db_verify() has passed, reading a file that may be damaged is not safe. */
int db_open(int dir_fd, enum db_access access, struct db **ret);
void db_close(struct db *db);

/* The number of the last transaction, and the bytes that rows take. */
uint64_t db_transaction(struct db *db);
uint64_t db_bytes(struct db *db);

/* A NULL db has no rows. */
int db_read(struct db *db, struct txn *txn);
void db_end(struct txn *txn);
#define scoped_txn scoped(db_end) struct txn

/* ---- For db.c alone: these neither write nor check a checksum ---- */

int db_data_fd(struct db *db);
uint64_t txn_number(const struct txn *txn);

int db_raw_write(struct db *db, int (*change)(struct txn *txn, void *context), void *context);
int db_raw_get(struct txn *txn, struct bytes key, struct bytes *ret);
int db_raw_scan(struct txn *txn, struct bytes from, row_visitor *visit, void *context);
int db_raw_before(struct txn *txn, struct bytes end, struct bytes *ret_key, struct bytes *ret);
int db_raw_put(struct txn *txn, struct bytes key, struct bytes stored);
int db_raw_delete(struct txn *txn, struct bytes key);

/* As db_raw_put(), but where the key is taken, gives -EEXIST and what it holds. */
int db_raw_add(struct txn *txn, struct bytes key, struct bytes stored, struct bytes *ret_old);
