#include "overlay/store/layer/recover.h"

#include <fcntl.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/array.h"
#include "overlay/store/db/layout.h"

struct recovery {
	struct store *store;
	struct batch *batches;
	struct batch *open;	  /* has no rows, and keeps open every body that was touched */
	struct revisions markers; /* the numbers of their files */
	uint64_t *ids;		  /* of the bodies to sum */
	size_t id_count, id_capacity;
};

static void recovery_free(struct recovery *recovery)
{
	batch_free(recovery->batches);
	batch_free(recovery->open);
	revisions_free(&recovery->markers);
	free(recovery->ids);
}
#define scoped_recovery scoped(recovery_free) struct recovery

static int add_id(struct recovery *recovery, uint64_t id)
{
	if (array_reserve(recovery->ids, recovery->id_capacity, recovery->id_count + 1) < 0)
		return -ENOMEM;
	recovery->ids[recovery->id_count++] = id;
	return 0;
}

static int find_bodies(struct recovery *recovery,
		       int (*visit)(const struct body_row *body, void *context))
{
	scoped_txn txn = { 0 };
	int r = db_read(recovery->store->db, &txn);

	return r < 0 ? r : body_rows_scan(&txn, visit, recovery);
}

/* ---- Format 1 ---- */

static int add_if_format_1(const struct body_row *body, void *recovery)
{
	return body->file != 0 && body->family == 0 ? add_id(recovery, body->id) : 0;
}

/* A file that is missing or short stays without sums, and as damaged as it was. */
static int sum_body(struct store *store, uint64_t id)
{
	scoped_body *body = NULL;

	int r = body_open(store, id, &body);
	if (r < 0)
		return r;

	body->large->unsummed = 0;
	r = large_accept(body->large);
	if (r == -EBADMSG)
		body->large->unsummed = UINT64_MAX;
	body_note_change(body);
	return r == -EBADMSG ? 0 : r;
}

/* From the new name of the format on, an older scratchfs leaves the layer alone. */
int migrate_layer(struct store *store, struct error *err)
{
	scoped_recovery recovery = { store };

	int r = layout_raise_format(store->dir_fd);
	if (r == 0)
		r = find_bodies(&recovery, add_if_format_1);
	for (size_t i = 0; r == 0 && i < recovery.id_count; i++)
		r = sum_body(store, recovery.ids[i]);
	if (r == 0)
		r = batch_new(store, &recovery.open);
	if (r < 0)
		return store_fail(err, r, "convert the layer to the new format");
	if (recovery.id_count == 0)
		return 0;

	store->header.file_bytes = 0; /* the files' new rows count them */
	r = store_checkpoint(store, recovery.open, err);
	store->space.file_bytes = store->header.file_bytes;
	return r;
}

/* ---- Files that were being overwritten (LARGE3) ---- */

static int add_marker(struct file_id id, maybe_unused uint64_t length, void *markers)
{
	return id.kind == FILE_MARKER ? revisions_add(markers, id.number) : 0;
}

static int add_if_marked(const struct body_row *body, void *context)
{
	struct recovery *recovery = context;

	if (!revisions_meet(&recovery->markers, body->file, body->file + 1))
		return 0;
	return add_id(recovery, body->id);
}

static int accept_marked(struct recovery *recovery)
{
	struct store *store = recovery->store;

	int r = files_list(&store->bodies.files, add_marker, &recovery->markers);
	if (r == 0 && recovery->markers.count > 0)
		r = find_bodies(recovery, add_if_marked);
	for (size_t i = 0; r == 0 && i < recovery->id_count; i++) {
		scoped_body *body = NULL;

		r = body_open(store, recovery->ids[i], &body);
		if (r < 0)
			return r;
		r = large_accept(body->large);
		body_note_change(body);
	}
	return r;
}

/* ---- The log ---- */

static int replay_create(struct recovery *recovery, const struct intent *intent)
{
	struct bodies *bodies = &recovery->store->bodies;
	struct body *body;

	bodies->next_id = MAX(bodies->next_id, intent->body + 1);
	int r = bodies_create(bodies, intent->body, intent->revision, &body);
	return r < 0 ? r : batch_keep_body(recovery->open, body);
}

/* Gives NULL for one that had no row and was made before the log: nothing can name it (INTENT2). */
static int find_body(struct store *store, uint64_t id, struct body **ret)
{
	scoped_txn txn = { 0 };
	struct body_row row;

	*ret = bodies_find(&store->bodies, id);
	if (*ret)
		return 0;

	int r = db_read(store->db, &txn);
	if (r == 0)
		r = body_row_get(&txn, id, &row);
	db_end(&txn);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return body_open(store, id, ret);
}

static int replay_borrow(struct store *store, struct body *body, uint64_t source_id)
{
	scoped_body *source = NULL;
	int r = find_body(store, source_id, &source);

	return r < 0 || !source || !source->large ? r : body_borrow(body, source);
}

static int replay_change(struct store *store, const struct intent *intent)
{
	scoped_body *body = NULL;

	int r = find_body(store, intent->body, &body);
	if (r < 0 || !body)
		return r;

	switch (intent->kind) {
	case INTENT_BORROW:
		return replay_borrow(store, body, intent->source);
	case INTENT_WRITE:
		return body_write(body, intent->data.data, intent->data.size, intent->offset);
	case INTENT_TRUNCATE:
		return body_truncate(body, intent->size);
	default:
		return body_allocate(body, intent->mode, intent->offset, intent->size);
	}
}

static int replay_batch(struct recovery *recovery, const struct intent *intent)
{
	struct store *store = recovery->store;
	struct batch *batch;

	int r = batch_new(store, &batch);
	if (r < 0)
		return r;
	batch_append(&recovery->batches, batch);
	batch->revision = intent->revision;
	batch->mark = intent->mark;
	batch->step = intent->step;
	batch->step_time_ns = intent->time_ns;

	/* As after any crash, the writer skips a revision, which a reader may have been given. */
	store->holds.revision = MAX(store->holds.revision, intent->revision + 2);
	store->next_node = MAX(store->next_node, intent->next_node);
	return buffer_add(&batch->rows, intent->data.data, intent->data.size);
}

static int replay(const struct intent *intent, void *context)
{
	struct recovery *recovery = context;

	switch (intent->kind) {
	case INTENT_CREATE:
		return replay_create(recovery, intent);
	case INTENT_NOTE:
		return notes_put(&recovery->store->notes, intent->key, intent->data);
	case INTENT_BATCH:
		return replay_batch(recovery, intent);
	default:
		return replay_change(recovery->store, intent);
	}
}

static int is_left_by_crash(struct file_id id, maybe_unused uint64_t length,
			    maybe_unused void *context)
{
	return id.kind == FILE_MARKER || id.kind == FILE_INTENTS;
}

bool recovery_is_due(int dir_fd)
{
	return files_list(&(struct files){ dir_fd }, is_left_by_crash, NULL) > 0;
}

static int remove_leftover(struct file_id id, uint64_t length, void *files)
{
	if (is_left_by_crash(id, length, NULL))
		file_remove(files, id);
	return 0;
}

static int do_again(struct store *store, struct error *err)
{
	scoped_recovery recovery = { store };

	int r = batch_new(store, &recovery.open);
	if (r == 0)
		r = accept_marked(&recovery);
	if (r == 0)
		r = intents_scan(&store->intents, replay, &recovery);
	if (r < 0)
		return store_fail(err, r, "recover the layer");

	recovery.open->revision = store->holds.revision;
	batch_append(&recovery.batches, take_ptr(recovery.open));
	return store_checkpoint(store, recovery.batches, err);
}

/* The writer that crashed has left its reserve, which is room for what it had accepted. */
int recover_layer(struct store *store, struct error *err)
{
	(void)unlinkat(store->dir_fd, SPACE_RESERVE_NAME, 0);
	if (!recovery_is_due(store->dir_fd))
		return 0;

	store_waive_limits(store);
	int r = do_again(store, err);
	store_restore_limits(store);
	if (r == 0)
		(void)files_list(&store->bodies.files, remove_leftover, &store->bodies.files);
	return r;
}
