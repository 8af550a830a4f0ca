/*
 * A checkpoint takes the rows of all that has changed in one locked step, so the store only ever
 * holds trees that existed. It then writes them with the tree unlocked, holding their nodes until
 * the rows can be read back. An fsync and a step take rows in the same way, and leave them for the
 * next checkpoint. So does a checkpoint that fails.
 *
 * A huge change, as an amendment makes, is written in parts, which a crash takes back together.
 */
#include "overlay/tree/checkpoint.h"

#include <string.h>
#include <utlist.h>

#include "base/array.h"
#include "overlay/store/history.h"
#include "overlay/tree/chores.h"
#include "overlay/tree/sqlite_reads.h"
#include "overlay/tree/stat.h"

#define CHANGES_MAX 8192 /* bounds a batch, and the time that the tree is locked to take it */

#define WHOLE_CHANGES_MAX (2 * CHANGES_MAX) /* more are written in parts */
#define PART_CHANGES 4096

/* Linked as the overlay's own are. */
struct change_lists {
	struct entry *entries;
	struct node *nodes;
};

struct checkpointer {
	pthread_mutex_t writing; /* one checkpoint at a time; taken before the tree's lock */
	struct batch *claimed;	 /* under that: handed to the store, and not checkpointed yet */

	/* Under the tree's lock */
	struct batch *taken;   /* since then */
	struct node_list held; /* for the claimed rows, and then for those */
	size_t claimed_holds;
	struct change_lists backlog; /* for later parts, the oldest first */
	bool is_in_parts;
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
		.flags = entry->presented ? ENTRY_PRESENTED | (entry->screened ? ENTRY_SCREENED : 0)
					  : 0,
	};

	strcpy(row.name, entry->name);
	return batch_put_entry(batch, &row);
}

/* Drops come first: a name can have been removed and then made again. */
static int fill_batch(const struct overlay *overlay, struct change_lists lists, struct batch *batch)
{
	const struct entry *entry;
	int r = 0;

	for (entry = lists.entries; entry && r == 0; entry = entry->next_changed)
		if (!entry->recorded && entry->stored)
			r = batch_drop_entry(batch, entry->dir->id, entry->name);
	for (entry = lists.entries; entry && r == 0; entry = entry->next_changed)
		if (entry->recorded)
			r = add_entry(batch, entry);
	for (const struct node *node = lists.nodes; node && r == 0; node = node->next_changed)
		r = add_node(overlay, batch, node);
	return r;
}

/* The holds that the changes had pass to `held`, which has room for them. */
static void mark_taken(struct overlay *overlay, struct change_lists lists, struct node_list *held)
{
	const size_t before = held->count;

	for (struct entry *entry = lists.entries, *next; entry; entry = next) {
		next = entry->next_changed;
		held->nodes[held->count++] = entry->dir;
		entry->changed = false;
		entry->stored = entry->recorded;
		if (entry->removed)
			free(entry);
	}
	for (struct node *node = lists.nodes; node; node = node->next_changed) {
		held->nodes[held->count++] = node;
		node->changed = false;
		node->stored = has_row(overlay, node);
	}
	overlay->changed_count -= held->count - before;
}

/* Empties lists of at most `count` changes. *ret is the new batch, which the checkpointer owns. */
static int take_lists(struct overlay *overlay, struct entry **entries, struct node **nodes,
		      size_t count, struct batch **ret)
{
	struct checkpointer *checkpointer = overlay->checkpointer;
	struct node_list *held = &checkpointer->held;
	const struct change_lists lists = { *entries, *nodes };

	int r = array_reserve(held->nodes, held->capacity, held->count + count);
	if (r == 0)
		r = batch_new(overlay->config.store, ret);
	if (r < 0)
		return r;

	r = fill_batch(overlay, lists, *ret);
	if (r < 0) {
		batch_free(*ret);
		return r;
	}
	batch_append(&checkpointer->taken, *ret);
	mark_taken(overlay, lists, held);
	*entries = NULL;
	*nodes = NULL;
	return 0;
}

/* Moves up to `count` changes, each from the head of one list to the head of another. */
static void move_changes(struct change_lists *from, struct change_lists *to, size_t count)
{
	for (struct entry *entry; count > 0 && (entry = from->entries); count--) {
		from->entries = entry->next_changed;
		LL_PREPEND2(to->entries, entry, next_changed);
	}
	for (struct node *node; count > 0 && (node = from->nodes); count--) {
		from->nodes = node->next_changed;
		LL_PREPEND2(to->nodes, node, next_changed);
	}
}

/* To the overlay's lists, whose order matters no more: the next batch takes all that they have. */
static void return_changes(struct overlay *overlay, struct change_lists *lists)
{
	LL_CONCAT2(lists->entries, overlay->changed_entries, next_changed);
	LL_CONCAT2(lists->nodes, overlay->changed_nodes, next_changed);
	overlay->changed_entries = take_ptr(lists->entries);
	overlay->changed_nodes = take_ptr(lists->nodes);
}

static int take_changes(struct overlay *overlay, struct batch **ret)
{
	struct checkpointer *checkpointer = overlay->checkpointer;

	return_changes(overlay, &checkpointer->backlog);

	int r = take_lists(overlay, &overlay->changed_entries, &overlay->changed_nodes,
			   overlay->changed_count, ret);
	if (r < 0)
		return r;
	if (checkpointer->is_in_parts)
		batch_end_parts(*ret);
	checkpointer->is_in_parts = false;
	batch_set_mark(*ret, overlay->amendment_mark);
	overlay->amendment_mark = 0;
	chore_later(overlay, CHORE_CHECKPOINT);
	return 0;
}

/* Yields first, and leaves no body being written, so that the revision can end. */
static int take_revision(struct overlay *overlay, struct batch **ret)
{
	while (overlay->freezing)
		tree_wait(overlay);
	overlay->freezing = true;
	while (overlay->body_writers > 0)
		tree_wait(overlay);
	overlay->freezing = false;
	tree_signal(overlay);
	return take_changes(overlay, ret);
}

int overlay_hold_step(struct overlay *overlay, uint64_t *ret_revision)
{
	scoped_tree(overlay);
	struct batch *batch;

	int r = take_revision(overlay, &batch);
	if (r == 0)
		*ret_revision = store_hold_step(overlay->config.store, batch);
	return r;
}

static void claim_taken(struct checkpointer *checkpointer)
{
	batch_append(&checkpointer->claimed, take_ptr(checkpointer->taken));
	checkpointer->claimed_holds = checkpointer->held.count;
}

/* With `writing` held. Takes all that has changed, and freezes it unless `ret_revision` is NULL. */
static int claim(struct overlay *overlay, uint64_t *ret_revision, struct error *err)
{
	struct checkpointer *checkpointer = overlay->checkpointer;
	scoped_tree(overlay);
	struct batch *batch;

	int r = ret_revision ? take_revision(overlay, &batch) : take_changes(overlay, &batch);
	if (r == 0 && ret_revision)
		r = store_freeze(overlay->config.store, batch, ret_revision);
	if (r < 0)
		return error_set(err, r, "save the layer: %m");

	claim_taken(checkpointer);
	return 0;
}

static void release_claimed(struct overlay *overlay)
{
	struct checkpointer *checkpointer = overlay->checkpointer;
	struct node_list *held = &checkpointer->held;
	const size_t count = checkpointer->claimed_holds;

	checkpointer->claimed_holds = 0;
	if (count == held->count) {
		node_list_free(held);
		return;
	}
	for (size_t i = 0; i < count; i++)
		node_release(overlay, held->nodes[i]);
	held->count -= count;
	memmove(held->nodes, held->nodes + count, held->count * sizeof(struct node *));
}

/* With `writing` held and the tree unlocked. */
static int write_claimed(struct overlay *overlay, struct error *err)
{
	struct checkpointer *checkpointer = overlay->checkpointer;

	int r = store_checkpoint(overlay->config.store, checkpointer->claimed, err);
	if (r == 0)
		batch_free(take_ptr(checkpointer->claimed));

	const bool has_more = r < 0 || store_has_unsummed(overlay->config.store);
	scoped_tree(overlay);
	if (r < 0 || (overlay->changed_count == 0 && !checkpointer->taken))
		chore_cancel(overlay, CHORE_CHECKPOINT);
	if (has_more)
		chore_later(overlay, CHORE_CHECKPOINT);
	if (r < 0)
		return r;
	release_claimed(overlay);
	nodes_free_idle(overlay);
	checkpoint_note_load(overlay);
	chore_later(overlay, CHORE_RETURN_MEMORY);
	return 0;
}

/* ---- In parts, with `writing` held ---- */

/* If it is time for that, freezes the revision before the changes. */
static bool begin_parts(struct overlay *overlay, uint64_t *ret_before)
{
	struct checkpointer *checkpointer = overlay->checkpointer;
	struct store *store = overlay->config.store;
	scoped_tree(overlay);

	if (overlay->changed_count <= WHOLE_CHANGES_MAX || checkpointer->claimed ||
	    checkpointer->taken || !store_can_take_parts(store) ||
	    store_freeze(store, NULL, ret_before) < 0)
		return false;

	/* That turns them round, so a name is dropped no later than it is made again. */
	struct change_lists all = { take_ptr(overlay->changed_entries),
				    take_ptr(overlay->changed_nodes) };
	move_changes(&all, &checkpointer->backlog, SIZE_MAX);
	checkpointer->is_in_parts = true;
	return true;
}

/* False once the backlog is empty, as it is when a step has taken all of it. */
static bool claim_part(struct overlay *overlay)
{
	struct checkpointer *checkpointer = overlay->checkpointer;
	struct change_lists part = { 0 };
	scoped_tree(overlay);
	struct batch *batch;

	move_changes(&checkpointer->backlog, &part, PART_CHANGES);
	if (!part.entries && !part.nodes)
		return false;
	if (take_lists(overlay, &part.entries, &part.nodes, PART_CHANGES, &batch) < 0) {
		return_changes(overlay, &part);
		return false;
	}
	claim_taken(checkpointer);
	return true;
}

/* The checkpoint that follows is the last part. It takes what is left, and meets any failure. */
static void write_parts(struct overlay *overlay)
{
	struct store *store = overlay->config.store;
	struct error err = { 0 };
	uint64_t before;

	if (!begin_parts(overlay, &before))
		return;

	int r = store_begin_parts(store, before, &err);
	store_thaw(store, before);
	while (r == 0 && claim_part(overlay))
		r = write_claimed(overlay, &err);

	scoped_tree(overlay);
	return_changes(overlay, &overlay->checkpointer->backlog);
}

/* ---- Checkpoints ---- */

/* Freezes too, unless `ret_revision` is NULL. */
static int checkpoint(struct overlay *overlay, uint64_t *ret_revision, struct error *err)
{
	scoped_lock(&overlay->checkpointer->writing);

	write_parts(overlay);

	int r = claim(overlay, ret_revision, err);
	if (r < 0)
		return r;

	r = write_claimed(overlay, err);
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

int overlay_make_durable(struct overlay *overlay, struct error *err)
{
	await_copies(overlay);

	scoped_lock(&overlay->checkpointer->writing);
	int r = claim(overlay, NULL, err);
	if (r == 0)
		r = store_sync(overlay->config.store, overlay->checkpointer->claimed, err);
	return r == -EAGAIN ? write_claimed(overlay, err) : r;
}

int overlay_freeze(struct overlay *overlay, uint64_t *ret_revision, struct error *err)
{
	await_copies(overlay);
	return checkpoint(overlay, ret_revision, err);
}

/* With `writing` held. */
static bool has_unwritten_rows(struct overlay *overlay)
{
	scoped_tree(overlay);

	return overlay->checkpointer->claimed || overlay->checkpointer->taken;
}

int overlay_set_snapshot(struct overlay *overlay, const char *name, uint64_t revision,
			 struct error *err)
{
	scoped_lock(&overlay->checkpointer->writing);
	struct store *store = overlay->config.store;

	if (has_unwritten_rows(overlay) &&
	    (claim(overlay, NULL, err) < 0 || write_claimed(overlay, err) < 0))
		return error_result(err);
	return revision ? store_set_snapshot(store, name, revision, err)
			: store_drop_snapshot(store, name, err);
}

static bool sum_more(struct overlay *overlay)
{
	scoped_lock(&overlay->checkpointer->writing);

	return store_sum_more(overlay->config.store);
}

void checkpoint_in_background(struct overlay *overlay)
{
	struct error err = { 0 };

	const struct yield yield = tree_yield(overlay);
	int r = checkpoint(overlay, NULL, &err);
	const bool has_summed = r == 0 && sum_more(overlay);
	tree_resume(yield);
	if (has_summed)
		chore_now(overlay, CHORE_CHECKPOINT);
	else if (r < 0)
		chore_later(overlay, CHORE_CHECKPOINT);
}

int checkpoint_abandon(struct overlay *overlay)
{
	struct checkpointer *checkpointer = overlay->checkpointer;
	struct node_list *held = &checkpointer->held;

	if (array_reserve(held->nodes, held->capacity, held->count + overlay->changed_count) < 0)
		return -ENOMEM;
	return_changes(overlay, &checkpointer->backlog);
	mark_taken(overlay,
		   (struct change_lists){ take_ptr(overlay->changed_entries),
					  take_ptr(overlay->changed_nodes) },
		   held);
	node_list_free(held);
	checkpointer->is_in_parts = false;
	batch_free(take_ptr(checkpointer->claimed));
	batch_free(take_ptr(checkpointer->taken));
	checkpointer->claimed_holds = 0;
	overlay->amendment_mark = 0;
	chore_cancel(overlay, CHORE_CHECKPOINT);
	return 0;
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
	batch_free(checkpointer->claimed);
	batch_free(checkpointer->taken);
	free(checkpointer->held.nodes);
	free(checkpointer);
}
