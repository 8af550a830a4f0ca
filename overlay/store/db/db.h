/*
 * db.h - the database, as one ordered map whose rows are checksummed.
 *
 * Each value is followed by the number of the transaction that wrote it and a checksum of that, the
 * key and the value. One more row holds the sum of the others' checksums, so that a row cannot go
 * missing unnoticed. Damage is -EBADMSG.
 */
#pragma once

#include "overlay/store/db/db_file.h"

struct db_row {
	struct bytes key, value;
};

/* Checks every page and row. Another process may be writing. */
int db_verify(struct db *db);

/* Commits what `change` does, durably. It is called again if the map has to grow. */
int db_write(struct db *db, int (*change)(struct txn *txn, void *context), void *context);

/* These give -ENOENT where there is no such row. */
int db_get(struct txn *txn, struct bytes key, struct bytes *ret);
int db_delete(struct txn *txn, struct bytes key);

/* The first row from `from` on, if its key shares the first `shared` bytes of that. */
int db_seek(struct txn *txn, struct bytes from, size_t shared, struct db_row *ret);

/* The last row before `end`, likewise. */
int db_seek_back(struct txn *txn, struct bytes end, size_t shared, struct db_row *ret);

/* Visits those rows in order. The visitor must not write. */
int db_scan(struct txn *txn, struct bytes from, size_t shared, row_visitor *visit, void *context);

int db_put(struct txn *txn, struct bytes key, struct bytes value);

/* Puts into an empty db the newest intact copy of each row in the damaged data file `fd`. */
int db_salvage(struct txn *txn, int fd);
