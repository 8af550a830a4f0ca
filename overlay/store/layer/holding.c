/* The calls of store.h and history.h that hold revisions in memory, and that read snapshots. */
#include "overlay/store/layer/internal.h"

int store_freeze(struct store *store, const struct batch *last, uint64_t *ret_revision)
{
	if (last && last->rows.size > 0 && last->revision != store->holds.revision)
		return -EINVAL;
	return holds_freeze(&store->holds, ret_revision);
}

uint64_t store_hold_step(struct store *store, struct batch *last)
{
	last->step = holds_end_revision(&store->holds);
	last->step_time_ns = clock_ns(CLOCK_REALTIME);
	return last->step;
}

void store_thaw(struct store *store, uint64_t revision)
{
	holds_thaw(&store->holds, revision);
}

int store_get_snapshot(struct store *store, const char *name, uint64_t *ret_revision)
{
	scoped_txn txn = { 0 };
	int r = strlen(name) > NAME_MAX ? -ENOENT : store_read(store, &txn);

	return r < 0 ? r : snapshot_get(&txn, name, ret_revision);
}

int store_list_snapshots(struct store *store,
			 int (*visit)(const struct snapshot *snapshot, void *context),
			 void *context)
{
	scoped_txn txn = { 0 };
	int r = store_read(store, &txn);

	return r < 0 ? r : snapshots_scan(&txn, visit, context);
}

static struct snapshot snapshot_of_run(uint64_t revision, const char *label)
{
	struct snapshot snapshot = snapshot_automatic(SNAPSHOT_OF_RUN, revision);

	memcpy(snapshot.label, label, strnlen(label, SNAPSHOT_LABEL_MAX));
	return snapshot;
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

int store_load_snapshots(struct store *store)
{
	scoped_txn txn = { 0 };

	if (store->has_snapshots)
		return 0;
	snapshot_index_free(&store->snapshots);

	int r = db_read(store->db, &txn);
	if (r == 0)
		r = snapshot_index_load(&txn, &store->snapshots);
	store->has_snapshots = r == 0;
	return r;
}
