#include "overlay/store/db/db.h"

#include <errno.h>

#define TRAILER_BYTES (sizeof(uint64_t) + CHECKSUM_BYTES)

static const struct bytes sum_key = { (const uint8_t *)"#", 1 };

static uint64_t checksum_of(struct bytes stored)
{
	return load_number(stored.data + stored.size - CHECKSUM_BYTES);
}

static uint64_t transaction_of(struct bytes stored)
{
	return load_number(stored.data + stored.size - TRAILER_BYTES);
}

static int unwrap(struct bytes key, struct bytes stored, struct bytes *ret)
{
	if (key.size > ENCODING_BYTES_MAX || stored.size < TRAILER_BYTES ||
	    stored.size > ENCODING_BYTES_MAX ||
	    !checksum_follows(stored.data, stored.size - CHECKSUM_BYTES,
			      checksum(key.data, key.size, 0)))
		return -EBADMSG;
	*ret = (struct bytes){ stored.data, stored.size - TRAILER_BYTES };
	return 0;
}

/* ---- Reading ---- */

int db_get(struct txn *txn, struct bytes key, struct bytes *ret)
{
	struct bytes stored;
	int r = db_raw_get(txn, key, &stored);

	return r < 0 ? r : unwrap(key, stored, ret);
}

struct prefix_scan {
	struct bytes prefix;
	row_visitor *visit;
	void *context;
	bool past_end;
};

static int visit_stored(struct bytes key, struct bytes stored, void *context)
{
	struct prefix_scan *scan = context;
	struct bytes value;

	/* Checked first: a damaged key must not pass for the end of the range. */
	int r = unwrap(key, stored, &value);
	if (r < 0)
		return r;
	scan->past_end = !bytes_start_with(key, scan->prefix);
	return scan->past_end ? 1 : scan->visit(key, value, scan->context);
}

int db_scan(struct txn *txn, struct bytes from, size_t shared, row_visitor *visit, void *context)
{
	struct prefix_scan scan = { { from.data, shared }, visit, context };
	int r = db_raw_scan(txn, from, visit_stored, &scan);

	return scan.past_end ? 0 : r;
}

static int take_first(struct bytes key, struct bytes value, void *context)
{
	*(struct db_row *)context = (struct db_row){ key, value };
	return 1;
}

int db_seek(struct txn *txn, struct bytes from, size_t shared, struct db_row *ret)
{
	int r = db_scan(txn, from, shared, take_first, ret);

	if (r == 0)
		return -ENOENT;
	return r < 0 ? r : 0;
}

int db_seek_back(struct txn *txn, struct bytes end, size_t shared, struct db_row *ret)
{
	struct bytes stored;

	int r = db_raw_before(txn, end, &ret->key, &stored);
	if (r == 0)
		r = unwrap(ret->key, stored, &ret->value);
	if (r < 0)
		return r;
	return bytes_start_with(ret->key, (struct bytes){ end.data, shared }) ? 0 : -ENOENT;
}

/* ---- Writing ---- */

static int put_stored(struct txn *txn, struct bytes key, struct bytes stored)
{
	struct bytes old;

	int r = db_raw_add(txn, key, stored, &old);
	if (r == -EEXIST) {
		if (old.size < TRAILER_BYTES)
			return -EBADMSG;
		txn->sum -= checksum_of(old);
		r = db_raw_put(txn, key, stored);
	}
	txn->sum += checksum_of(stored);
	return r;
}

int db_put(struct txn *txn, struct bytes key, struct bytes value)
{
	struct encoding stored;

	encoding_set(&stored, value);
	encoding_add_number(&stored, txn_number(txn));
	encoding_add_number(&stored,
			    checksum(stored.data, stored.size, checksum(key.data, key.size, 0)));
	return put_stored(txn, key, encoding_bytes(&stored));
}

int db_delete(struct txn *txn, struct bytes key)
{
	struct bytes stored, value;

	int r = db_raw_get(txn, key, &stored);
	if (r == 0)
		r = unwrap(key, stored, &value);
	if (r < 0)
		return r;
	txn->sum -= checksum_of(stored);
	return db_raw_delete(txn, key);
}

static int load_sum(struct txn *txn)
{
	struct bytes value;

	int r = db_get(txn, sum_key, &value);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	if (value.size != sizeof(uint64_t))
		return -EBADMSG;
	txn->sum = load_number(value.data);
	return 0;
}

static int save_sum(struct txn *txn)
{
	uint8_t value[sizeof(uint64_t)];

	save_little_endian(value, txn->sum, sizeof(value));
	return db_put(txn, sum_key, (struct bytes){ value, sizeof(value) });
}

struct writing {
	int (*change)(struct txn *txn, void *context);
	void *context;
};

static int change_with_sum(struct txn *txn, void *context)
{
	const struct writing *writing = context;

	int r = load_sum(txn);
	if (r == 0)
		r = writing->change(txn, writing->context);
	return r == 0 ? save_sum(txn) : r;
}

int db_write(struct db *db, int (*change)(struct txn *txn, void *context), void *context)
{
	return db_raw_write(db, change_with_sum, &(struct writing){ change, context });
}

/* ---- Damage ---- */

struct ledger {
	uint64_t transaction;
	uint64_t balance; /* the rows' checksums less the sum row's value, so 0 in a sound file */
};

static int audit_row(struct bytes key, struct bytes stored, void *context)
{
	struct ledger *ledger = context;
	struct bytes value;

	int r = unwrap(key, stored, &value);
	if (r < 0)
		return r;
	if (bytes_compare(key, sum_key) != 0) {
		ledger->balance += checksum_of(stored);
		return 0;
	}

	/* Every transaction writes this row, so an older tree cannot pass for the newest. */
	if (value.size != sizeof(uint64_t) || transaction_of(stored) != ledger->transaction)
		return -EBADMSG;
	ledger->balance -= load_number(value.data);
	return 0;
}

static int audit_rows(struct db *db, struct ledger *ledger)
{
	scoped_txn txn = { 0 };

	int r = db_read(db, &txn);
	if (r < 0)
		return r;
	ledger->transaction = txn_number(&txn);
	r = pages_check(db_data_fd(db), ledger->transaction, audit_row, ledger);
	return r == 0 && ledger->balance != 0 ? -EBADMSG : r;
}

int db_verify(struct db *db)
{
	for (int tries = 1;; tries++) {
		struct ledger ledger = { 0 };

		int r = audit_rows(db, &ledger);
		if (r != -EBADMSG || tries == DB_RACE_TRIES ||
		    db_transaction(db) == ledger.transaction)
			return r;
	}
}

static int keep_if_newest(struct bytes key, struct bytes stored, void *context)
{
	struct txn *txn = context;
	struct bytes value, kept;

	if (unwrap(key, stored, &value) < 0 || bytes_compare(key, sum_key) == 0)
		return 0;
	if (db_raw_get(txn, key, &kept) == 0 && transaction_of(kept) >= transaction_of(stored))
		return 0;
	return put_stored(txn, key, stored);
}

int db_salvage(struct txn *txn, int fd)
{
	return pages_salvage(fd, keep_if_newest, txn);
}
