#include "overlay/store/snapshots.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "overlay/store/internal.h"
#include "overlay/store/versions.h"

static const struct column time_columns[] = { { COLUMN(snapshot, time_ns) }, { 0 } };
static const struct column revision_columns[] = { { COLUMN(snapshot, revision) }, { 0 } };

/* The time and the label may be left out. */
static int decode_snapshot(struct bytes key, struct bytes value, struct snapshot *ret)
{
	*ret = (struct snapshot){ 0 };
	if (key.size > 1 + NAME_MAX || !bytes_take_columns(&value, ret, revision_columns) ||
	    (value.size > 0 && !bytes_take_columns(&value, ret, time_columns)) ||
	    value.size > SNAPSHOT_LABEL_MAX)
		return -EBADMSG;
	memcpy(ret->name, key.data + 1, key.size - 1);
	memcpy(ret->label, value.data, value.size);
	return 0;
}

struct snapshot_scan {
	int (*visit)(const struct snapshot *snapshot, void *context);
	void *context;
};

static int visit_row(struct bytes key, struct bytes value, void *context)
{
	const struct snapshot_scan *scan = context;
	struct snapshot snapshot;
	int r = decode_snapshot(key, value, &snapshot);

	return r < 0 ? r : scan->visit(&snapshot, scan->context);
}

static int scan(struct txn *txn, int (*visit)(const struct snapshot *snapshot, void *context),
		void *context)
{
	return table_scan(txn, TABLE_SNAPSHOTS, visit_row,
			  &(struct snapshot_scan){ visit, context });
}

static int add_any(const struct snapshot *snapshot, void *list)
{
	return revisions_add(list, snapshot->revision);
}

static int add_run(const struct snapshot *snapshot, void *list)
{
	if (!snapshot_name_is_numbered(snapshot->name, RUN_SNAPSHOT_PREFIX))
		return 0;
	return add_any(snapshot, list);
}

int snapshots_list(struct txn *txn, struct revisions *list)
{
	return scan(txn, add_any, list);
}

int snapshot_get(struct txn *txn, const char *name, uint64_t *ret_revision)
{
	struct snapshot snapshot;
	struct encoding key;
	struct bytes value;

	key_of_snapshot(&key, name);
	int r = db_get(txn, encoding_bytes(&key), &value);
	if (r == 0)
		r = decode_snapshot(encoding_bytes(&key), value, &snapshot);
	if (r == 0)
		*ret_revision = snapshot.revision;
	return r;
}

int snapshot_put(struct txn *txn, const struct snapshot *snapshot)
{
	struct encoding key, value = { 0 };

	key_of_snapshot(&key, snapshot->name);
	if (snapshot->revision == 0)
		return db_delete(txn, encoding_bytes(&key));

	encoding_add_columns(&value, snapshot, revision_columns);
	encoding_add_columns(&value, snapshot, time_columns);
	encoding_add(&value, snapshot->label, strlen(snapshot->label));
	return db_put(txn, encoding_bytes(&key), encoding_bytes(&value));
}

bool snapshot_name_is_numbered(const char *name, const char *prefix)
{
	if (strncmp(name, prefix, strlen(prefix)) != 0)
		return false;

	const char *digits = name + strlen(prefix);
	return *digits && digits[strspn(digits, "0123456789")] == '\0';
}

/* The snapshot of a run that starts now. */
static struct snapshot snapshot_of_run(uint64_t revision, const char *label)
{
	struct snapshot snapshot = { .revision = revision, .time_ns = clock_ns(CLOCK_REALTIME) };

	(void)snprintf(snapshot.name, sizeof(snapshot.name), RUN_SNAPSHOT_PREFIX "%" PRIu64,
		       revision);
	memcpy(snapshot.label, label, strnlen(label, SNAPSHOT_LABEL_MAX));
	return snapshot;
}

/* Many go at once, because the sweep that follows visits every version that is kept. */
int snapshots_drop_runs(struct txn *txn, uint64_t revision, uint64_t *sweep_from)
{
	scoped_revisions runs = { 0 };

	int r = scan(txn, add_run, &runs);
	if (runs.count > RUN_SNAPSHOTS_KEPT + RUN_SNAPSHOTS_KEPT / 10)
		revision = MAX(revision, runs.items[runs.count - RUN_SNAPSHOTS_KEPT]);

	for (size_t i = 0; r == 0 && i < runs.count && runs.items[i] < revision; i++) {
		struct snapshot dropped = snapshot_of_run(runs.items[i], "");

		dropped.revision = 0;
		*sweep_from = revision_earlier(*sweep_from, runs.items[i]);
		r = snapshot_put(txn, &dropped);
	}
	return r;
}

struct scales {
	struct txn *txn;
	struct revisions runs;
	uint64_t bytes, revision;
};

static int weigh_bodies(struct scales *scales, struct db_row row)
{
	struct node_row then, now = { 0 };
	struct body_row body;

	int r = decode_node(row, &then);
	if (r == 0)
		r = version_get_node(scales->txn, UINT64_MAX, then.id, &now);
	if (r < 0 && r != -ENOENT)
		return r;

	const struct node_bodies had = node_row_bodies(&then), has = node_row_bodies(&now);
	for (size_t i = 0; i < NODE_BODIES; i++)
		if (had.ids[i] != has.ids[i] && body_row_get(scales->txn, had.ids[i], &body) == 0)
			scales->bytes += body.file ? body.blocks * BLOCK_BYTES : body.size;
	return 0;
}

static int weigh_version(struct bytes listing, maybe_unused struct bytes empty, void *context)
{
	struct scales *scales = context;
	struct db_row row;

	int r = outdated_key(listing, &row.key);
	if (r < 0 || !revisions_meet(&scales->runs, key_revision(row.key), key_number(listing)))
		return r;
	r = db_get(scales->txn, row.key, &row.value);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	scales->revision = key_number(listing);
	scales->bytes += listing.size + row.key.size + row.value.size;
	return row.key.data[0] == TABLE_NODES && row.value.size > 0 ? weigh_bodies(scales, row) : 0;
}

int snapshots_weigh_runs(struct txn *txn, uint64_t *ret_bytes, uint64_t *ret_revision)
{
	struct scales scales = { txn };

	int r = scan(txn, add_run, &scales.runs);
	if (r == 0 && scales.runs.count > 0)
		r = table_scan(txn, TABLE_OUTDATED, weigh_version, &scales);
	revisions_free(&scales.runs);
	*ret_bytes = scales.bytes;
	*ret_revision = scales.revision;
	return r;
}

int store_list_snapshots(struct store *store,
			 int (*visit)(const struct snapshot *snapshot, void *context),
			 void *context)
{
	scoped_txn txn = { 0 };
	int r = store_read(store, &txn);

	return r < 0 ? r : scan(&txn, visit, context);
}

void store_promise_snapshot(struct store *store, uint64_t revision, const char *label)
{
	struct snapshot promise = snapshot_of_run(revision, label);

	holds_promise(&store->holds, &promise);
}

bool store_renew_promise(struct store *store, const char *label)
{
	scoped_lock(&store->holds.lock);
	struct snapshot *promise = &store->holds.promise;

	if (promise->revision != 0)
		*promise = snapshot_of_run(promise->revision, label);
	return promise->revision != 0;
}
