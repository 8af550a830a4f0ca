/*
 * A checkpoint gathers what is due, syncs the bodies, and writes all rows in one transaction. Only
 * when that is durable does it free anything. If it fails, all that it gathered is due again.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "overlay/store/db/layout.h"
#include "overlay/store/layer/capture.h"
#include "overlay/store/layer/collect.h"
#include "overlay/store/layer/compact.h"
#include "overlay/store/layer/eviction.h"
#include "overlay/store/layer/parts.h"
#include "overlay/store/revisions/snapshots.h"

#define UNUSED_BYTES_MAX ((uint64_t)16 << 20)
#define NOTES_MAX 16384

struct snapshot_change {
	const char *name;  /* or NULL */
	uint64_t revision; /* 0 drops it */
	struct eviction eviction;
};

struct checkpoint {
	struct store *store;
	const struct batch *batches;
	struct snapshot_change snapshot;

	struct capture capture;
	struct snapshot promise; /* with its freeze, until it is durable */
	struct revision_list freezes;
	uint64_t sweep_from;
	struct buffer notes;
	bool has_new_notes, ends_parts;
	uint64_t new_row_bytes;

	/* Each try at writing starts these afresh. */
	struct layer_header counters; /* read first: a transaction never waits for the bodies */
	struct layer_header header;
	struct snapshot_index snapshots;
	uint64_t epoch, mark;
	uint64_t unswept_from; /* if the sweep is too long for one transaction */
};

static void checkpoint_free(struct checkpoint *c)
{
	capture_free(&c->capture);
	if (c->promise.revision != 0)
		holds_return_promise(&c->store->holds, &c->promise);
	holds_note_ended(&c->store->holds, c->sweep_from);
	revisions_free(&c->freezes);
	buffer_free(&c->notes);
	snapshot_index_free(&c->snapshots);
}

struct layer_header store_current_header(struct store *store)
{
	scoped_lock(&store->bodies.content_lock);
	struct layer_header header = store->header;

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
	scoped_lock(&store->rows_lock);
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
	store->rows_version = layout_rows_version(store->dir_fd);
	store->bodies.files.has_new_names = true;
	return 0;
}

int store_commit(struct store *store, int (*change)(struct txn *txn, void *context), void *context,
		 const struct layer_header *header)
{
	scoped_lock(&store->rows_lock);

	if (store->bodies.files.are_disturbed)
		return -EIO;

	int r = db_write(store->db, change, context);
	store->rows_version = layout_rows_version(store->dir_fd);
	if (r == -EIO) /* it may or may not be on the disk */
		store->bodies.files.lost_writes = true;
	if (r < 0)
		return r;
	store->header = *header;
	store->header_is_ahead = false;
	store->space.row_bytes = db_bytes(store->db);
	return 0;
}

static int change_snapshot(struct checkpoint *c, struct txn *txn)
{
	const uint64_t wanted = c->snapshot.revision;
	struct snapshot snapshot = { .revision = wanted, .time_ns = clock_ns(CLOCK_REALTIME) };

	if (wanted != 0 && !revisions_meet(&c->snapshots.all, wanted, wanted + 1) &&
	    !revisions_meet(&c->freezes, wanted, wanted + 1))
		return -ESTALE;
	memcpy(snapshot.name, c->snapshot.name, strlen(c->snapshot.name));
	return snapshot_put(txn, &c->snapshots, &snapshot);
}

static int write_step(struct checkpoint *c, struct txn *txn, const struct batch *batch)
{
	struct snapshot step = snapshot_automatic(SNAPSHOT_OF_STEP, batch->step);

	step.time_ns = batch->step_time_ns;
	return snapshot_put(txn, &c->snapshots, &step);
}

static int write_snapshots(struct checkpoint *c, struct txn *txn)
{
	snapshot_index_free(&c->snapshots);

	int r = snapshot_index_copy(&c->store->snapshots, &c->snapshots);
	if (r == 0 && c->promise.revision != 0)
		r = snapshot_put(txn, &c->snapshots, &c->promise);
	for (const struct batch *batch = c->batches; r == 0 && batch; batch = batch->next)
		r = batch->step != 0 ? write_step(c, txn, batch) : 0;
	if (r == 0 && c->snapshot.name)
		r = change_snapshot(c, txn);
	if (r == 0 && c->ends_parts)
		r = snapshot_put(txn, &c->snapshots, &(struct snapshot){ PARTS_SNAPSHOT });
	return r < 0 ? r
		     : snapshots_drop_automatic(txn, &c->snapshots, c->snapshot.eviction.before,
						c->snapshot.eviction.spared);
}

static int put_version(struct bytes stem, struct bytes value, void *context)
{
	return version_put(context, stem, value);
}

static int write_versions(struct checkpoint *c, struct txn *txn, struct body_mentions *mentions)
{
	scoped_revisions held = { 0 };
	struct version_writer writer = { txn, 0, &held, mentions };

	int r = revisions_copy(&c->snapshots.all, &held);
	for (size_t i = 0; r == 0 && i < c->freezes.count; i++)
		r = revisions_add(&held, c->freezes.items[i]);
	for (const struct batch *batch = c->batches; r == 0 && batch; batch = batch->next) {
		writer.revision = batch->revision;
		r = batch_for_each(batch, put_version, &writer);
	}
	c->unswept_from = revision_earlier(c->sweep_from, c->snapshots.sweep_from);
	if (r == 0 && c->unswept_from != 0)
		r = versions_sweep(&writer, &c->unswept_from);
	c->header.sweep_from = revision_earlier(c->header.sweep_from, c->unswept_from);
	return r;
}

static bool has_changes(const struct checkpoint *c)
{
	for (const struct batch *batch = c->batches; batch; batch = batch->next)
		if (batch->rows.size > 0 || batch->step != 0)
			return true;
	return c->capture.count > 0;
}

static int put_single_number(struct txn *txn, enum table_tag table, uint64_t number)
{
	struct encoding key;

	key_of_table(&key, table);
	return number_put(txn, &key, number);
}

/* A batch with no rows is in a revision that is yet to be written. */
static uint64_t last_revision(const struct batch *batch)
{
	uint64_t last = 0;

	for (; batch; batch = batch->next)
		last = MAX(last, batch->revision - (batch->rows.size > 0 ? 0 : 1));
	return last;
}

static int write_rows(struct txn *txn, void *context)
{
	struct checkpoint *c = context;
	struct body_mentions mentions = { 0 };

	c->header = c->counters;
	c->header.revision = MAX(c->header.revision, last_revision(c->batches));
	c->header.sweep_from = revisions_oldest(&c->freezes); /* they end with the process */

	/* By the clock, so that a layer that was rebuilt takes no old log for its own. */
	c->epoch = MAX(c->store->intents.epoch + 1, (uint64_t)clock_ns(CLOCK_REALTIME));

	int r = write_snapshots(c, txn);
	if (r == 0)
		r = write_versions(c, txn, &mentions);
	if (r == 0)
		r = capture_write(&c->capture, txn, &mentions, &c->header);
	free(mentions.items);
	if (r == 0)
		r = notes_write(&c->notes, txn);
	if (r == 0 && c->mark != 0)
		r = put_single_number(txn, TABLE_MARK, c->mark);
	if (r == 0)
		r = put_single_number(txn, TABLE_EPOCH, c->epoch);
	return r < 0 ? r : header_put(txn, &c->header);
}

static int gather(struct checkpoint *c)
{
	struct store *store = c->store;
	scoped_txn txn = { 0 };

	c->new_row_bytes = store->space.new_row_bytes;
	for (const struct batch *batch = c->batches; batch; batch = batch->next) {
		c->mark = batch->mark ?: c->mark;
		c->ends_parts |= batch->ends_parts && store->is_in_parts;
	}

	int r = capture_begin(&c->capture, &store->bodies, c->batches);
	if (r < 0)
		return r;
	r = notes_copy(&store->notes, &c->notes, &c->has_new_notes);
	if (r < 0)
		return r;
	if (has_changes(c))
		holds_take_promise(&store->holds, &c->promise); /* SNAP1 */
	r = holds_copy(&store->holds, &c->freezes, &c->sweep_from);
	revisions_remove(&c->freezes, c->promise.revision);
	if (r < 0)
		return r;
	r = db_read(store->db, &txn);
	if (r == 0 && c->sweep_from != 0 && !versions_may_sweep(&txn, c->sweep_from))
		c->sweep_from = 0;
	return r;
}

static bool needs_commit(struct checkpoint *c)
{
	struct store *store = c->store;

	if (has_changes(c) || c->mark != 0 || c->snapshot.name || c->sweep_from != 0 ||
	    c->snapshot.eviction.before != 0 || c->capture.replaced || store->header_is_ahead ||
	    store->intents.length > 0 || c->ends_parts)
		return true;
	return store->db ? c->notes.size > 0 : notes_count(&store->notes) > NOTES_IN_FILE_MAX;
}

static int commit(struct checkpoint *c)
{
	struct store *store = c->store;
	bool is_first = !store->db;

	int r = is_first ? create_db(store) : 0;
	if (r == 0)
		r = store_load_snapshots(store);
	if (r == 0)
		r = capture_sync(&c->capture);
	if (r < 0)
		return r;

	c->counters = store_current_header(store);
	r = store_commit(store, write_rows, c, &c->header);
	if (r < 0)
		return r;

	snapshot_index_free(&store->snapshots);
	store->snapshots = c->snapshots;
	c->snapshots = (struct snapshot_index){ 0 };
	holds_hand_over(&store->holds, c->promise.revision);
	c->promise.revision = 0;
	if (c->mark != 0)
		store->mark = c->mark;
	c->sweep_from = c->unswept_from;
	store->is_sweeping = c->unswept_from != 0;
	if (c->ends_parts) {
		store->is_in_parts = false;
		file_remove(&store->bodies.files, PARTS_MARKER);
	}
	capture_settle(&c->capture);
	notes_forget(&store->notes, &c->notes);
	if (is_first)
		(void)unlinkat(store->dir_fd, NOTES_FILE_NAME, 0);
	return 0;
}

int store_prepare(struct store *store, struct error *err)
{
	int r = store->prepare ? store->prepare(store->prepare_context, err) : 0;

	if (r == 0)
		store->prepare = NULL;
	return r;
}

static int write_checkpoint(struct checkpoint *c, struct error *err)
{
	struct store *store = c->store;

	int r = store->bodies.files.are_disturbed ? -EIO : gather(c);
	if (r == 0 && needs_commit(c)) {
		r = store_prepare(store, err);
		if (r < 0)
			return r;
		r = commit(c);
	} else if (r == 0 && c->has_new_notes) {
		r = notes_save_file(&c->notes, store->dir_fd);
	}
	if (r < 0)
		return store_fail(err, r, "save the layer");

	store->space.new_row_bytes -= c->new_row_bytes;
	return 0;
}

static int try_checkpoint(struct store *store, const struct batch *batches,
			  struct snapshot_change snapshot, struct error *err)
{
	struct intents *intents = &store->intents;
	scoped(checkpoint_free) struct checkpoint c = { store, batches, snapshot,
							.epoch = intents->epoch };

	intents_begin_checkpoint(intents);
	int r = write_checkpoint(&c, err);
	if (r < 0)
		intents_spoil(intents);
	intents_end_checkpoint(intents, r < 0 ? intents->epoch : c.epoch);
	return r;
}

/* If this fails, the next write is refused again, or the next weighing tries again. */
static void make_room(struct store *store)
{
	struct batch empty = { store, &empty, .revision = store->holds.revision };
	const struct snapshot_change change = { .eviction = eviction_choose(store) };

	if (change.eviction.before != 0)
		(void)try_checkpoint(store, &empty, change, &(struct error){ 0 });
}

/* If this fails, the next checkpoint goes on with it. */
static void finish_sweep(struct store *store)
{
	struct batch empty = { store, &empty, .revision = store->holds.revision };

	while (store->is_sweeping) {
		store->is_sweeping = false;
		(void)try_checkpoint(store, &empty, (struct snapshot_change){ 0 },
				     &(struct error){ 0 });
	}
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

	finish_sweep(store);
	make_room(store);
	finish_sweep(store);
	bodies_remove_unused(&store->bodies);
	(void)collect_chunks(store);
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
	struct batch empty = { store, &empty, .revision = store->holds.revision };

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

bool store_was_disturbed(struct store *store)
{
	struct files *files = &store->bodies.files;
	scoped_lock(&store->rows_lock);
	const struct fingerprint found = layout_rows_version(store->dir_fd);

	if (store->access == STORE_WRITE && !fingerprint_equal(&found, &store->rows_version))
		files->are_disturbed = files->lost_writes = true;
	return files->lost_writes;
}
