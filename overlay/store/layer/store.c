#include "overlay/store/store.h"

#include <sys/param.h>

#include "base/path.h"
#include "overlay/store/db/layout.h"
#include "overlay/store/layer/collect.h"
#include "overlay/store/layer/migrate.h"
#include "overlay/store/layer/orphans.h"
#include "overlay/store/layer/recover.h"

#define NODE_ROW_BYTES 640 /* a node with its entry and its body's row, in pages half full */

int store_check_library(struct error *err)
{
	return db_check_library(err);
}

bool store_needs_recovery(int dir_fd)
{
	uint64_t transaction;

	return layout_read_seal(dir_fd, &transaction) == SEAL_ABSENT && recovery_is_due(dir_fd);
}

static void adopt_header(struct store *store, struct layer_header header)
{
	store->header = header;
	store->holds.revision = header.revision + 1;
	store->holds.sweep_from = header.sweep_from;
	store->next_node = header.next_node;
	store->bodies.next_id = header.next_body;
	store->bodies.next_file = header.next_file;
	store->bodies.packs.current = header.pack;
	store->bodies.packs.garbage_bytes =
		header.pack_bytes - MIN(header.packed_bytes, header.pack_bytes);
	store->space.pack_bytes = header.pack_bytes;
	store->space.file_bytes = header.file_bytes;
}

/* One that has no row is 0. */
static int get_single_number(struct txn *txn, enum table_tag table, uint64_t *ret)
{
	struct encoding key;

	*ret = 0;
	key_of_table(&key, table);
	int r = number_get(txn, &key, ret);
	return r == -ENOENT ? 0 : r;
}

/* A reader is about to go through the rows anyway, and what it finds decides a commit. */
static int load(struct store *store, struct db *db, enum seal_state seal, uint64_t sealed_at)
{
	scoped_txn txn = { 0 };
	struct layer_header header;
	uint64_t mark;

	int r = store->access == STORE_WRITE && seal == SEAL_INTACT ? 0 : db_verify(db);
	if (r == 0 && db_transaction(db) < sealed_at)
		r = -EBADMSG;
	if (r < 0)
		return r;

	store->space.row_bytes = db_bytes(db);
	r = db_read(db, &txn);
	if (r == 0)
		r = header_get(&txn, &header);
	if (r == 0)
		r = get_single_number(&txn, TABLE_EPOCH, &store->intents.epoch);
	if (r == 0)
		r = get_single_number(&txn, TABLE_MARK, &mark);
	if (r < 0)
		return r == -ENOENT ? -EBADMSG : r;

	/* A writer that crashed may have changed a large body, so this is another revision. */
	if (seal == SEAL_ABSENT)
		header.revision++;
	adopt_header(store, header);
	store->mark = mark;
	return 0;
}

/* Opens the database if there is one. */
static int attach(struct store *store, enum seal_state *ret_seal, struct error *err)
{
	struct error cause = { 0 };
	scoped_fd rows_fd = -1;
	struct db *db = NULL;
	uint64_t sealed_at;

	*ret_seal = layout_read_seal(store->dir_fd, &sealed_at);
	int r = layout_open_rows(store->dir_fd, &rows_fd, &cause);
	if (r == -ENOENT)
		return 0;
	if (r < 0) {
		*err = cause;
		return r;
	}

	r = db_open(rows_fd, store->access == STORE_WRITE ? DB_WRITE : DB_READ, &db);
	if (r == 0)
		r = load(store, db, *ret_seal, sealed_at);
	if (r < 0) {
		db_close(db);
		return store_fail(err, r, "read the layer's rows");
	}
	store->db = db;
	return 0;
}

/* Only a checkpoint of this format gives a layer an epoch. */
static int start_writing(struct store *store, enum seal_state seal, struct error *err)
{
	const bool may_be_old = store->db && store->intents.epoch == 0;

	int r = seal == SEAL_INTACT ? 0 : remove_orphans(store);
	if (r < 0)
		return store_fail(err, r, "recover the layer");

	store->header_is_ahead = store->db && seal == SEAL_ABSENT;
	store->rows_version = layout_rows_version(store->dir_fd);
	store->bodies.has_garbage = true;
	store->last_used = space_used(&store->space);
	if (seal == SEAL_ABSENT && recover_layer(store, err) < 0)
		return error_result(err);

	layout_break_seal(store->dir_fd);
	if (may_be_old && migrate_layer(store, err) < 0)
		return error_result(err);
	(void)collect_chunks(store);
	store->is_sound = true;
	return 0;
}

static int start(struct store *store, int dir_fd, struct error *err)
{
	enum seal_state seal;

	store->dir_fd = path_open(dir_fd, ".", O_RDONLY | O_DIRECTORY, 0);
	pthread_mutex_init(&store->lock, NULL);
	pthread_mutex_init(&store->rows_lock, NULL);
	holds_init(&store->holds);
	space_init(&store->space, store->dir_fd);
	intents_init(&store->intents, &store->bodies.files, &store->space);
	store->bodies.intents = &store->intents;
	store->bodies.db = &store->db;
	store->bodies.holds = &store->holds;
	store->bodies.space = &store->space;
	if (bodies_init(&store->bodies, store->dir_fd, store->access) < 0 ||
	    notes_init(&store->notes) < 0)
		return error_no_memory(err);
	if (store->dir_fd < 0)
		return store_fail(err, store->dir_fd, "open the layer");
	adopt_header(store, empty_header());

	int r = layout_check_filesystem(store->dir_fd, err);
	if (r == 0)
		r = attach(store, &seal, err);
	if (r < 0)
		return r;

	r = store->db ? 0 : notes_load_file(&store->notes, store->dir_fd);
	if (r < 0)
		return store_fail(err, r, "read the layer's notes");
	return store->access == STORE_WRITE ? start_writing(store, seal, err) : 0;
}

int store_open(int dir_fd, enum store_access access, struct store **ret, struct error *err)
{
	if (store_check_library(err) < 0)
		return error_result(err);

	struct store *store = calloc(1, sizeof(*store));
	if (!store)
		return error_no_memory(err);
	store->access = access;

	int r = start(store, dir_fd, err);
	if (r < 0) {
		store_close(store);
		return r;
	}
	*ret = store;
	return 0;
}

void store_close(struct store *store)
{
	if (!store)
		return;

	if (store->is_sound && !store_was_disturbed(store)) {
		bodies_remove_unused(&store->bodies);
		(void)collect_chunks(store);
		while (store_sum_more(store))
			continue;
	}

	bool may_seal = intents_free(&store->intents);
	may_seal &= bodies_free(&store->bodies) && store->is_sound && !store->header_is_ahead &&
		    !store->is_in_parts;
	uint64_t transaction = db_transaction(store->db);
	db_close(store->db);
	space_free(&store->space);
	if (may_seal && transaction != 0)
		layout_seal(store->dir_fd, transaction);

	notes_free(&store->notes);
	snapshot_index_free(&store->snapshots);
	holds_free(&store->holds);
	pthread_mutex_destroy(&store->lock);
	pthread_mutex_destroy(&store->rows_lock);
	close_fd_at(&store->dir_fd);
	free(store);
}

int store_read(struct store *store, struct txn *txn)
{
	if (store->access == STORE_READ && !store->db) {
		scoped_lock(&store->lock);
		struct error err = { 0 };
		enum seal_state seal;

		int r = store->db ? 0 : attach(store, &seal, &err);
		if (r < 0)
			return r;
	}
	return db_read(store->db, txn);
}

uint64_t store_revision(struct store *store)
{
	return store->holds.revision - (store->access == STORE_READ ? 1 : 0);
}

uint64_t store_get_mark(struct store *store)
{
	return store->mark;
}

uint64_t store_new_node_id(struct store *store)
{
	return store->next_node++;
}

void store_skip_node_ids(struct store *store, uint64_t first)
{
	store->next_node = first;
}

void store_set_quota(struct store *store, uint64_t bytes)
{
	store->space.quota = bytes;
}

void store_waive_limits(struct store *store)
{
	store->space.waivers++;
}

void store_restore_limits(struct store *store)
{
	store->space.waivers--;
}

uint64_t store_hit_quota(struct store *store)
{
	return store->space.quota_hits;
}

int store_check_room(struct store *store)
{
	int r = space_admit(&store->space, NODE_ROW_BYTES);

	if (r == 0)
		store->space.new_row_bytes += NODE_ROW_BYTES;
	return r;
}

int store_statfs(struct store *store, struct statvfs *ret)
{
	return space_statfs(&store->space, ret);
}
