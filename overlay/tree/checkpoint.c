/*
 * A checkpoint takes the rows of all that has changed in one locked step, so the store only ever
 * holds trees that existed. It then writes them with the tree unlocked, holding their nodes until
 * the rows can be read back. One that fails is kept and goes first the next time.
 */
#include "overlay/tree/checkpoint.h"

#include <string.h>

#include "base/array.h"
#include "overlay/tree/chores.h"
#include "overlay/tree/sqlite_reads.h"
#include "overlay/tree/stat.h"

#define CHANGES_MAX 16384 /* bounds a batch, and the time that the tree is locked to take it */

struct checkpointer {
	pthread_mutex_t writing; /* one checkpoint at a time; taken before the tree's lock */
	struct batch *batch;	 /* taken, and not durable yet */
	struct node_list held;
};

void checkpoint_note_change(struct overlay *overlay)
{
	if (++overlay->changed_count == CHANGES_MAX)
		chore_now(overlay, CHORE_CHECKPOINT);
	else
		chore_later(overlay, CHORE_CHECKPOINT);
}

void checkpoint_note_load(struct overlay *overlay)
{
	if (store_wants_checkpoint(overlay->config.store))
		chore_now(overlay, CHORE_CHECKPOINT);
}

static bool has_row(const struct overlay *overlay, const struct node *node)
{
	return node->record &&
	       (node->record->names > 0 || node->record->covers > 0 || node == overlay->root);
}

static void fill_row(const struct overlay *overlay, const struct node *node, struct node_row *row)
{
	const struct record *record = node->record;

	*row = (struct node_row){
		.id = node->id,
		.revision = record->revision,
		.flags = record->flags,
		.names = record->names,
		.covers = record->covers,
		.mode = record->mode,
		.uid = record->uid,
		.gid = record->gid,
		.link_delta = record->link_delta,
		.ino = node->ino,
		.atime_ns = record->atime_ns,
		.mtime_ns = record->mtime_ns,
		.ctime_ns = record->ctime_ns,
		.body = body_id(record->body),
		.xattrs = body_id(record->xattrs),
		.base = record->base.version,
		.base_body = body_id(record->base.body),
		.base_xattrs = body_id(record->base.xattrs),
		.moved_ns = record->base.moved_ns,
	};
	if (node->origin) {
		row->origin_dir = node->origin->dir->id;
		strcpy(row->origin_name, node->origin->name);
	}

	/* What is written to a file with no name left dies with the file's last user. */
	if (!node->directory && node_links(overlay, node) == 0) {
		row->flags &= ~(uint32_t)NODE_OWNS_CONTENT;
		row->body = 0;
	}
}

static int add_node(const struct overlay *overlay, struct batch *batch, const struct node *node)
{
	struct node_row row;

	if (!has_row(overlay, node))
		return node->stored ? batch_drop_node(batch, node->id) : 0;
	fill_row(overlay, node, &row);
	return batch_put_node(batch, &row);
}

static int add_entry(struct batch *batch, const struct entry *entry)
{
	struct entry_row row = {
		.dir = entry->dir->id,
		.revision = entry->revision,
		.child = entry->child_id,
		.covered = entry->covered_id,
		.flags = entry->presented ? ENTRY_PRESENTED : 0,
	};

	strcpy(row.name, entry->name);
	return batch_put_entry(batch, &row);
}

/* Drops come first: a name can have been removed and then made again. */
static int fill_batch(const struct overlay *overlay, struct batch *batch)
{
	const struct entry *entry;
	int r = 0;

	for (entry = overlay->changed_entries; entry && r == 0; entry = entry->next_changed)
		if (!entry->recorded && entry->stored)
			r = batch_drop_entry(batch, entry->dir->id, entry->name);
	for (entry = overlay->changed_entries; entry && r == 0; entry = entry->next_changed)
		if (entry->recorded)
			r = add_entry(batch, entry);
	for (const struct node *node = overlay->changed_nodes; node && r == 0;
	     node = node->next_changed)
		r = add_node(overlay, batch, node);
	return r;
}

/* The holds that the changes had pass to `held`, which has room for them. */
static void mark_taken(struct overlay *overlay, struct node_list *held)
{
	for (struct entry *entry = take_ptr(overlay->changed_entries), *next; entry; entry = next) {
		next = entry->next_changed;
		held->nodes[held->count++] = entry->dir;
		entry->changed = false;
		entry->stored = entry->recorded;
		if (entry->removed)
			free(entry);
	}
	for (struct node *node = take_ptr(overlay->changed_nodes); node;
	     node = node->next_changed) {
		held->nodes[held->count++] = node;
		node->changed = false;
		node->stored = has_row(overlay, node);
	}
	overlay->changed_count = 0;
}

static int take_changes(struct overlay *overlay)
{
	struct checkpointer *checkpointer = overlay->checkpointer;
	struct node_list *held = &checkpointer->held;

	int r = array_reserve(held->nodes, held->capacity, overlay->changed_count);
	if (r == 0)
		r = batch_new(overlay->config.store, &checkpointer->batch);
	if (r < 0)
		return r;

	r = fill_batch(overlay, checkpointer->batch);
	if (r < 0) {
		batch_free(take_ptr(checkpointer->batch));
		return r;
	}
	batch_set_mark(checkpointer->batch, overlay->amendment_mark);
	overlay->amendment_mark = 0;
	mark_taken(overlay, held);
	chore_cancel(overlay, CHORE_CHECKPOINT);
	return 0;
}

static int take_and_freeze(struct overlay *overlay, uint64_t *ret_revision)
{
	overlay->freezing = true;
	while (overlay->body_writers > 0)
		tree_wait(overlay);

	int r = take_changes(overlay);
	if (r == 0)
		r = store_freeze(overlay->config.store, overlay->checkpointer->batch, ret_revision);
	overlay->freezing = false;
	tree_signal(overlay);
	return r;
}

/* With `writing` held and the tree unlocked. */
static int write_taken(struct overlay *overlay, struct error *err)
{
	struct checkpointer *checkpointer = overlay->checkpointer;

	if (!checkpointer->batch)
		return 0;

	int r = store_checkpoint(overlay->config.store, checkpointer->batch, err);
	if (r == 0)
		batch_free(take_ptr(checkpointer->batch));

	scoped_tree(overlay);
	if (r == 0) {
		node_list_free(&checkpointer->held);
		nodes_free_idle(overlay);
		checkpoint_note_load(overlay);
		chore_later(overlay, CHORE_RETURN_MEMORY);
	} else {
		chore_cancel(overlay, CHORE_CHECKPOINT);
		chore_later(overlay, CHORE_CHECKPOINT);
	}
	return r;
}

/* Freezes too, unless `ret_revision` is NULL. */
static int checkpoint(struct overlay *overlay, uint64_t *ret_revision, struct error *err)
{
	scoped_lock(&overlay->checkpointer->writing);

	int r = write_taken(overlay, err);
	if (r < 0)
		return r;

	tree_enter(overlay);
	r = ret_revision ? take_and_freeze(overlay, ret_revision) : take_changes(overlay);
	tree_leave(overlay);
	if (r < 0)
		return error_set(err, r, "save the layer: %m");

	r = write_taken(overlay, err);
	if (r < 0 && ret_revision)
		store_thaw(overlay->config.store, *ret_revision);
	return r;
}

static void await_copies(struct overlay *overlay)
{
	scoped_tree(overlay);

	sqlite_reads_end(overlay);
	tree_await_copies(overlay);
}

int overlay_sync(struct overlay *overlay, struct error *err)
{
	await_copies(overlay);
	return checkpoint(overlay, NULL, err);
}

int overlay_freeze(struct overlay *overlay, uint64_t *ret_revision, struct error *err)
{
	await_copies(overlay);
	return checkpoint(overlay, ret_revision, err);
}

int overlay_set_snapshot(struct overlay *overlay, const char *name, uint64_t revision,
			 struct error *err)
{
	scoped_lock(&overlay->checkpointer->writing);
	struct store *store = overlay->config.store;

	int r = write_taken(overlay, err);
	if (r < 0)
		return r;
	return revision ? store_set_snapshot(store, name, revision, err)
			: store_drop_snapshot(store, name, err);
}

void checkpoint_in_background(struct overlay *overlay)
{
	struct error err = { 0 };

	const struct yield yield = tree_yield(overlay);
	int r = checkpoint(overlay, NULL, &err);
	tree_resume(yield);
	if (r < 0)
		chore_later(overlay, CHORE_CHECKPOINT);
}

int checkpointer_open(struct overlay *overlay)
{
	struct checkpointer *checkpointer = calloc(1, sizeof(*checkpointer));

	if (!checkpointer)
		return -ENOMEM;
	checkpointer->held.overlay = overlay;
	pthread_mutex_init(&checkpointer->writing, NULL);
	overlay->checkpointer = checkpointer;
	return 0;
}

void checkpointer_close(struct overlay *overlay)
{
	struct checkpointer *checkpointer = overlay->checkpointer;

	if (!checkpointer)
		return;
	batch_free(checkpointer->batch);
	free(checkpointer->held.nodes);
	free(checkpointer);
}
