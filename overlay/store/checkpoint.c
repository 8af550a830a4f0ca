/*
 * A checkpoint gathers what is due, syncs the bodies, and writes all rows in one transaction. Only
 * when that is durable does it free anything. If it fails, all that it gathered is due again.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "overlay/store/capture.h"
#include "overlay/store/compact.h"
#include "overlay/store/internal.h"
#include "overlay/store/layout.h"
#include "overlay/store/snapshots.h"

#define UNUSED_BYTES_MAX ((uint64_t)16 << 20)
#define NOTES_MAX 16384
#define HISTORY_SHARE 16 /* of a full layer, from which on snapshots of runs give way */

struct snapshot_change {
	const char *name;     /* or NULL */
	uint64_t revision;    /* 0 drops it */
	uint64_t runs_before; /* the snapshots of runs before this revision are dropped */
};

struct checkpoint {
	struct store *store;
	const struct batch *batch;
	struct snapshot_change snapshot;

	struct capture capture;
	struct snapshot promise; /* with its freeze, until it is durable */
	struct revisions freezes;
	uint64_t sweep_from;
	struct buffer notes;
	bool has_new_notes;
	uint64_t new_row_bytes;

	struct header header;
	uint64_t newest_snapshot;
};

static void checkpoint_free(struct checkpoint *c)
{
	capture_free(&c->capture);
	if (c->promise.revision != 0)
		holds_return_promise(&c->store->holds, &c->promise);
	holds_note_ended(&c->store->holds, c->sweep_from);
	revisions_free(&c->freezes);
	buffer_free(&c->notes);
}

struct header store_current_header(struct store *store)
{
	scoped_lock(&store->bodies.content_lock);
	struct header header = store->header;

	header.next_node = store->next_node;
	header.next_body = store->bodies.next_id;
	header.next_file = store->bodies.next_file;
	header.pack = store->bodies.packs.current;
	header.pack_bytes = store->space.pack_bytes;
	return header;
}

static int write_header(struct txn *txn, void *context)
{
	return header_put(txn, context);
}

/* It is published empty: then a failure here never leaves it unsure whether rows are durable. */
static int create_db(struct store *store)
{
	struct db *db = NULL;

	int r = layout_begin_rows(store->dir_fd, &db);
	if (r == 0)
		r = db_write(db, write_header, &store->header);
	if (r == 0)
		r = layout_publish_rows(store->dir_fd, NULL);
	if (r < 0) {
		db_close(db);
		return r;
	}
	store->db = db;
	store->bodies.files.has_new_names = true;
	return 0;
}

int store_commit(struct store *store, int (*change)(struct txn *txn, void *context), void *context,
		 const struct header *header)
{
	int r = db_write(store->db, change, context);

	if (r == -EIO) /* it may or may not be on the disk */
		store->bodies.files.lost_writes = true;
	if (r < 0)
		return r;
	store->header = *header;
	store->header_is_ahead = false;
	store->space.row_bytes = db_bytes(store->db);
	return 0;
}

static int list_holds(struct checkpoint *c, struct txn *txn, struct revisions *held)
{
	int r = snapshots_list(txn, held);

	c->newest_snapshot = revisions_newest(held);
	for (size_t i = 0; r == 0 && i < c->freezes.count; i++)
		r = revisions_add(held, c->freezes.items[i]);
	return r;
}

static int change_snapshot(struct checkpoint *c, struct txn *txn)
{
	uint64_t old = 0, wanted = c->snapshot.revision;
	scoped_revisions held = { 0 };

	int r = snapshot_get(txn, c->snapshot.name, &old);
	if (r == 0 || r == -ENOENT)
		r = list_holds(c, txn, &held);
	if (r < 0)
		return r;
	if (wanted != 0 && !revisions_meet(&held, wanted, wanted + 1))
		return -ESTALE;

	struct snapshot snapshot = { .revision = wanted, .time_ns = clock_ns(CLOCK_REALTIME) };
	memcpy(snapshot.name, c->snapshot.name, strlen(c->snapshot.name));
	c->sweep_from = revision_earlier(c->sweep_from, old);
	return snapshot_put(txn, &snapshot);
}

static int write_snapshots(struct checkpoint *c, struct txn *txn)
{
	int r = c->promise.revision != 0 ? snapshot_put(txn, &c->promise) : 0;

	if (r == 0 && (c->promise.revision != 0 || c->snapshot.runs_before != 0))
		r = snapshots_drop_runs(txn, c->snapshot.runs_before, &c->sweep_from);
	return r == 0 && c->snapshot.name ? change_snapshot(c, txn) : r;
}

static int put_version(struct bytes stem, struct bytes value, void *context)
{
	return version_put(context, stem, value);
}

static int write_versions(struct checkpoint *c, struct txn *txn, struct mentions *mentions)
{
	scoped_revisions held = { 0 };
	struct version_writer writer = { txn, c->batch->revision, &held, mentions };

	int r = list_holds(c, txn, &held);
	if (r == 0)
		r = batch_for_each(c->batch, put_version, &writer);
	if (r == 0 && c->sweep_from != 0)
		r = versions_sweep(&writer, c->sweep_from);
	return r;
}

static bool has_changes(const struct checkpoint *c)
{
	return c->batch->rows.size > 0 || c->capture.count > 0;
}

static int write_mark(struct txn *txn, uint64_t mark)
{
	struct encoding key;

	key_of_table(&key, TABLE_MARK);
	return number_put(txn, &key, mark);
}

static int write_rows(struct txn *txn, void *context)
{
	struct checkpoint *c = context;
	struct mentions mentions = { 0 };

	c->header = store_current_header(c->store);
	c->header.revision = MAX(c->header.revision, c->batch->revision - (has_changes(c) ? 0 : 1));
	c->header.sweep_from = revisions_oldest(&c->freezes); /* they end with the process */

	int r = write_snapshots(c, txn);
	if (r == 0)
		r = write_versions(c, txn, &mentions);
	if (r == 0)
		r = capture_write(&c->capture, txn, &mentions, &c->header);
	free(mentions.items);
	if (r == 0)
		r = notes_write(&c->notes, txn);
	if (r == 0 && c->batch->mark != 0)
		r = write_mark(txn, c->batch->mark);
	return r < 0 ? r : header_put(txn, &c->header);
}

static int gather(struct checkpoint *c)
{
	struct store *store = c->store;
	scoped_txn txn = { 0 };

	c->new_row_bytes = store->space.new_row_bytes;
	int r = capture_begin(&c->capture, &store->bodies, c->batch->bodies, c->batch->body_count);
	if (r == 0)
		r = notes_copy(&store->notes, &c->notes, &c->has_new_notes);
	if (r == 0 && has_changes(c))
		holds_take_promise(&store->holds, &c->promise); /* H1 */
	if (r == 0)
		r = holds_copy(&store->holds, &c->freezes, &c->sweep_from);
	revisions_remove(&c->freezes, c->promise.revision);
	if (r == 0)
		r = db_read(store->db, &txn);
	if (r == 0 && c->sweep_from != 0 && !versions_may_sweep(&txn, c->sweep_from))
		c->sweep_from = 0;
	return r;
}

static bool needs_commit(struct checkpoint *c)
{
	struct store *store = c->store;

	if (has_changes(c) || c->batch->mark != 0 || c->snapshot.name || c->sweep_from != 0 ||
	    c->snapshot.runs_before != 0 || c->capture.replaced || store->header_is_ahead)
		return true;
	return store->db ? c->notes.size > 0 : notes_count(&store->notes) > NOTES_IN_FILE_MAX;
}

static int commit(struct checkpoint *c)
{
	struct store *store = c->store;
	bool is_first = !store->db;

	int r = is_first ? create_db(store) : 0;
	if (r == 0)
		r = capture_sync(&c->capture);
	if (r == 0)
		r = store_commit(store, write_rows, c, &c->header);
	if (r < 0)
		return r;

	store->holds.newest_snapshot = c->newest_snapshot;
	holds_hand_over(&store->holds, c->promise.revision);
	c->promise.revision = 0;
	if (c->batch->mark != 0)
		store->mark = c->batch->mark;
	c->sweep_from = 0;
	capture_settle(&c->capture);
	notes_forget(&store->notes, &c->notes);
	if (is_first)
		(void)unlinkat(store->dir_fd, NOTES_FILE_NAME, 0);
	return 0;
}

static int prepare(struct store *store, struct error *err)
{
	int r = store->prepare ? store->prepare(store->prepare_context, err) : 0;

	if (r == 0)
		store->prepare = NULL;
	return r;
}

static int try_checkpoint(struct store *store, const struct batch *batch,
			  struct snapshot_change snapshot, struct error *err)
{
	scoped(checkpoint_free) struct checkpoint c = { store, batch, snapshot };

	int r = gather(&c);
	if (r == 0 && needs_commit(&c)) {
		r = prepare(store, err);
		if (r < 0)
			return r;
		r = commit(&c);
	} else if (r == 0 && c.has_new_notes) {
		r = notes_save_file(&c.notes, store->dir_fd);
	}
	if (r < 0)
		return store_fail(err, r, "save the layer");

	store->space.new_row_bytes -= c.new_row_bytes;
	return 0;
}

/* H2: the revision before which snapshots of runs are in the way, or 0. */
static uint64_t find_runs_in_the_way(struct store *store)
{
	const struct space *space = &store->space;
	uint64_t bytes = 0, revision = 0;
	scoped_txn txn = { 0 };

	if (atomic_exchange(&store->space.refused_copy, false)) {
		holds_promise(&store->holds, &(struct snapshot){ 0 });
		return UINT64_MAX;
	}
	if (db_read(store->db, &txn) < 0 || snapshots_weigh_runs(&txn, &bytes, &revision) < 0 ||
	    bytes < (space->file_bytes + space->pack_bytes + space->row_bytes) / HISTORY_SHARE)
		return 0;
	return revision;
}

/* If this fails, the write is refused again. */
static void make_room(struct store *store)
{
	const struct snapshot_change change = { .runs_before = find_runs_in_the_way(store) };
	const struct batch empty = { .store = store, .revision = store->holds.revision };

	if (change.runs_before != 0)
		(void)try_checkpoint(store, &empty, change, &(struct error){ 0 });
}

static int run(struct store *store, const struct batch *batch, struct snapshot_change snapshot,
	       struct error *err)
{
	bodies_remove_unused(&store->bodies);

	int r = try_checkpoint(store, batch, snapshot, err);
	if ((r == -ENOSPC || r == -EDQUOT) && space_release_reserve(&store->space)) {
		*err = (struct error){ 0 };
		r = try_checkpoint(store, batch, snapshot, err);
	}
	if (r < 0)
		return r;

	if (store->space.refused)
		make_room(store);
	bodies_remove_unused(&store->bodies);
	if (compaction_is_due(store))
		(void)compact_packs(store);
	if (store->space.refused)
		store->space.refused--;
	return 0;
}

int store_checkpoint(struct store *store, struct batch *batch, struct error *err)
{
	return run(store, batch, (struct snapshot_change){ 0 }, err);
}

static int run_with_snapshot(struct store *store, const char *name, uint64_t revision,
			     struct error *err)
{
	struct batch empty = { .store = store, .revision = store->holds.revision };

	if (store->access != STORE_WRITE)
		return error_set(err, EROFS, "change snapshot '%s': %m", name);
	if (name[0] == '\0' || strlen(name) > NAME_MAX)
		return error_set(err, EINVAL, "a snapshot's name must have 1 to %d bytes",
				 NAME_MAX);

	int r = run(store, &empty, (struct snapshot_change){ name, revision }, err);
	if (r == -ESTALE)
		return error_set(err, r, "revision %" PRIu64 " is no longer kept", revision);
	return r;
}

int store_set_snapshot(struct store *store, const char *name, uint64_t revision, struct error *err)
{
	if (revision == 0)
		return error_set(err, EINVAL, "there is no revision 0");
	return run_with_snapshot(store, name, revision, err);
}

int store_drop_snapshot(struct store *store, const char *name, struct error *err)
{
	uint64_t revision;

	if (store_get_snapshot(store, name, &revision) == -ENOENT)
		return 0;
	return run_with_snapshot(store, name, 0, err);
}

void store_before_first_checkpoint(struct store *store,
				   int (*callback)(void *context, struct error *err), void *context)
{
	store->prepare = callback;
	store->prepare_context = context;
}

bool store_wants_checkpoint(struct store *store)
{
	if (notes_count(&store->notes) > NOTES_MAX)
		return true;

	scoped_lock(&store->bodies.table_lock);
	return store->bodies.unused_bytes > (store->space.refused ? 0 : UNUSED_BYTES_MAX);
}
