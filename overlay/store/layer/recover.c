#include "overlay/store/layer/recover.h"

#include <fcntl.h>
#include <sys/param.h>

#include "overlay/store/layer/parts.h"

struct log_replay {
	struct store *store;
	struct batch *batches;
	struct batch *open; /* has no rows, and keeps open every body that was made */
};

static void replay_free(struct log_replay *replay)
{
	batch_free(replay->batches);
	batch_free(replay->open);
}

/* LARGE3 */
static int accept_marked(struct store *store)
{
	for (struct body_row row = { 0 };;) {
		scoped_body *body = NULL;

		int r = bodies_next_large(&store->bodies, &row);
		if (r < 0)
			return r == -ENOENT ? 0 : r;
		if (!file_exists(&store->bodies.files, (struct file_id){ FILE_MARKER, row.file }))
			continue;
		r = body_open(store, row.id, &body) ?: large_accept(body->large);
		if (r < 0)
			return r;
		body_note_change(body);
	}
}

static int replay_create(struct log_replay *replay, const struct intent *intent)
{
	struct bodies *bodies = &replay->store->bodies;
	struct body *body;

	bodies->next_id = MAX(bodies->next_id, intent->body + 1);
	int r = bodies_create(bodies, intent->body, intent->revision, &body);
	return r < 0 ? r : batch_keep_body(replay->open, body);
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

static int replay_batch(struct log_replay *replay, const struct intent *intent)
{
	struct store *store = replay->store;
	struct batch *batch;

	int r = batch_new(store, &batch);
	if (r < 0)
		return r;
	batch_append(&replay->batches, batch);
	batch->revision = intent->revision;
	batch->mark = intent->mark;
	batch->step = intent->step;
	batch->step_time_ns = intent->time_ns;

	/* As after any crash, the writer skips a revision, which a reader may have been given. */
	store->holds.revision = MAX(store->holds.revision, intent->revision + 2);
	store->next_node = MAX(store->next_node, intent->next_node);
	return buffer_add(&batch->rows, intent->data.data, intent->data.size);
}

static int replay_intent(const struct intent *intent, void *context)
{
	struct log_replay *replay = context;

	switch (intent->kind) {
	case INTENT_CREATE:
		return replay_create(replay, intent);
	case INTENT_NOTE:
		return notes_put(&replay->store->notes, intent->key, intent->data);
	case INTENT_BATCH:
		return replay_batch(replay, intent);
	default:
		return replay_change(replay->store, intent);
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
	scoped(replay_free) struct log_replay replay = { store };

	int r = batch_new(store, &replay.open);
	if (r == 0)
		r = accept_marked(store);
	if (r == 0)
		r = intents_scan(&store->intents, replay_intent, &replay);
	if (r < 0)
		return store_fail(err, r, "recover the layer");

	replay.open->revision = store->holds.revision;
	batch_append(&replay.batches, take_ptr(replay.open));
	return store_checkpoint(store, replay.batches, err);
}

/* The writer that crashed has left its reserve, which is room for what it had accepted. */
int recover_layer(struct store *store, struct error *err)
{
	(void)unlinkat(store->dir_fd, SPACE_RESERVE_NAME, 0);
	if (!recovery_is_due(store->dir_fd))
		return 0;

	store_waive_limits(store);
	int r = do_again(store, err) ?: parts_roll_back(store, err);
	store_restore_limits(store);
	if (r == 0)
		(void)files_list(&store->bodies.files, remove_leftover, &store->bodies.files);
	return r;
}
