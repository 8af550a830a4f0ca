/* Going back is going forward: the old rows are written again, so later snapshots stay whole. */
#include "overlay/store/layer/rewind.h"

#include "overlay/store/history.h"
#include "overlay/store/layer/internal.h"
#include "overlay/store/revisions/versions.h"

struct rewind {
	struct txn txn;
	struct batch *batch;
	uint64_t target;
	enum rewind_rows rows;
};

/* Encodes a node or an entry as if it had last changed in `revision`. */
static int restamp(struct db_row row, uint64_t revision, struct encoding *ret)
{
	struct entry_row entry;
	struct node_row node;

	const bool is_node = row.key.data[0] == TABLE_NODES;
	int r = is_node ? decode_node(row, &node) : decode_entry(row, &entry);
	if (r < 0)
		return r;

	node.revision = entry.revision = revision;
	if (is_node)
		encode_node(ret, &node);
	else
		encode_entry(ret, &entry);
	return 0;
}

static int put_if_different(struct bytes key, struct bytes value, void *context)
{
	struct rewind *rewind = context;
	const uint64_t revision = rewind->batch->revision;
	struct encoding wanted, present = { 0 };
	struct db_row now;

	if (rewind->rows == REWIND_AS_THEY_WERE) /* a row that is the same is not written */
		return batch_add_row(rewind->batch, key_stem(key), value);

	int r = restamp((struct db_row){ key, value }, revision, &wanted);
	if (r == 0)
		r = version_get(&rewind->txn, revision, key_stem(key), &now);
	if (r == 0)
		r = restamp(now, revision, &present);
	if (r < 0 && r != -ENOENT)
		return r;
	if (bytes_compare(encoding_bytes(&wanted), encoding_bytes(&present)) == 0)
		return 0;
	return batch_add_row(rewind->batch, key_stem(key), encoding_bytes(&wanted));
}

static int drop_if_later(struct bytes key, struct bytes value, void *context)
{
	struct rewind *rewind = context;
	struct db_row then;

	int r = version_get(&rewind->txn, rewind->target, key_stem(key), &then);
	if (r != -ENOENT)
		return r;
	return batch_add_row(rewind->batch, key_stem(key), (struct bytes){ value.data, 0 });
}

static int fill_batch(struct store *store, uint64_t target, enum rewind_rows rows,
		      struct batch *batch)
{
	struct rewind rewind = { .batch = batch, .target = target, .rows = rows };

	int r = store_read(store, &rewind.txn);
	if (r == 0)
		r = version_scan_tree(&rewind.txn, batch->revision, drop_if_later, &rewind);
	if (r == 0)
		r = version_scan_tree(&rewind.txn, target, put_if_different, &rewind);
	db_end(&rewind.txn);
	return r;
}

int rewind_layer(struct store *store, uint64_t revision, enum rewind_rows rows, struct error *err)
{
	struct batch *batch = NULL;

	int r = batch_new(store, &batch);
	if (r == 0)
		r = fill_batch(store, revision, rows, batch);
	r = r < 0 ? store_fail(err, r, "read the snapshot") : store_checkpoint(store, batch, err);
	batch_free(batch);
	return r;
}

int store_rewind(struct store *store, uint64_t revision, struct error *err)
{
	return rewind_layer(store, revision, REWIND_AS_CHANGED_NOW, err);
}
