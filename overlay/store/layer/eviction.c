#include "overlay/store/layer/eviction.h"

#include <sys/param.h>

/* Automatic snapshots keep one part in so many at most: of the disk, and of a full layer. */
#define AUTOMATIC_DISK_SHARE 8
#define AUTOMATIC_FULL_SHARE 16

/* They are weighed each time the layer has grown by this part of what they may keep. */
#define WEIGHING_SHARE 8

static uint64_t find_snapshots_in_the_way(struct store *store, struct txn *txn)
{
	uint64_t bytes, revision;

	if (atomic_exchange(&store->space.refused_copy, false)) {
		holds_promise(&store->holds, &(struct snapshot){ 0 });
		return UINT64_MAX;
	}
	if (snapshots_weigh(txn, &store->snapshots, 0, UINT64_MAX, &bytes, &revision) < 0 ||
	    bytes < space_used(&store->space) / AUTOMATIC_FULL_SHARE)
		return 0;
	return revision;
}

/* Weighing reads every version that is kept, so it waits for growth, and then makes some room. */
static uint64_t find_snapshots_too_many(struct store *store, struct txn *txn, uint64_t spared)
{
	const struct snapshot_index *index = &store->snapshots;
	const uint64_t limit =
		space_share(&store->space, AUTOMATIC_SNAPSHOT_BYTES_MAX, AUTOMATIC_DISK_SHARE);
	const uint64_t used = space_used(&store->space), interval = limit / WEIGHING_SHARE + 1;
	const bool has_grown = used / interval > store->last_used / interval;
	uint64_t bytes, revision;

	store->last_used = used;
	if (!has_grown || used <= limit ||
	    snapshots_weigh(txn, index, spared, 0, &bytes, &revision) < 0 || bytes <= limit ||
	    snapshots_weigh(txn, index, spared, bytes - limit + interval, &bytes, &revision) < 0)
		return 0;
	return MIN(revision, revisions_newest(&index->all));
}

struct eviction eviction_choose(struct store *store)
{
	const bool is_full = store->space.refused > 0;
	scoped_txn txn = { 0 };

	if (!store->db || (!is_full && space_used(&store->space) == store->last_used) ||
	    store_load_snapshots(store) < 0 || db_read(store->db, &txn) < 0)
		return (struct eviction){ 0 };
	if (is_full)
		return (struct eviction){ find_snapshots_in_the_way(store, &txn) };

	const uint64_t latest_run = revisions_newest(&store->snapshots.of_kind[SNAPSHOT_OF_RUN]);
	return (struct eviction){ find_snapshots_too_many(store, &txn, latest_run), latest_run };
}
