#include "overlay/vacate.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/path.h"
#include "overlay/host/copyup.h"
#include "overlay/host/silent_writes.h"
#include "overlay/tree/checkpoint.h"
#include "overlay/tree/chores.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/ino.h"
#include "overlay/tree/sqlite_reads.h"

#define FORGET_WAIT_NS (10 * NS_PER_SECOND)
#define FORGET_POLL_NS (NS_PER_MS / 20)

/* VACATE4: each layer's ids start at a multiple of this. */
#define ID_STRIDE ((uint64_t)1 << 24)
#define FIRST_ID_MAX ((uint64_t)1 << (INO_TAG_SHIFT - 2))

#define DEVICES_MAX 64

struct vacancy {
	struct overlay *overlay;
	struct node_list leaving;
	int result;

	/* What the nodes that stay have taken from the old store. */
	uint64_t first_id;
	uint64_t devices[DEVICES_MAX]; /* by their numbers; 0 for one that no node has */
	size_t device_count;
};

/* ---- Which nodes leave ---- */

/* The number of its device as ino_for_host() had it, if the node's inode number is from there. */
static uint64_t device_number_of(const struct node *node)
{
	const uint64_t tag = node->ino ^ node->seen.version.ino;

	return tag % ((uint64_t)1 << INO_TAG_SHIFT) ? UINT64_MAX
						    : (tag >> INO_TAG_SHIFT) - INO_TAG_FIRST_DEVICE;
}

static bool has_hosts_number(const struct overlay *overlay, const struct node *node)
{
	if (node->seen.device == overlay->workspace_device)
		return node->ino == node->seen.version.ino;
	return device_number_of(node) < DEVICES_MAX;
}

/*
 * VACATE1. A write that failed leaves no record, but may leave its bytes in the caller's cache. A
 * directory has a record for the sake of what is in it, and takes all that with it if it leaves.
 */
static bool can_stay(const struct overlay *overlay, const struct node *node)
{
	const struct entry *name = node->names;

	if (!node_is_host(node) || !node_follows_host(node) || node->missing ||
	    !has_hosts_number(overlay, node))
		return false;
	if (!node->directory)
		return !node->record && !node->write_told && !node->written_through;
	if (node == overlay->root)
		return true;
	return name && name == node->origin && entry_is_in_place(name) && !name->presented;
}

static void notice_entry(struct overlay *overlay, const struct entry *entry)
{
	notice_name(overlay, entry->dir, entry->name);
	notice_content(overlay, entry->dir);
}

static void expel(struct vacancy *vacancy, struct node *node)
{
	struct overlay *overlay = vacancy->overlay;

	if (node == overlay->root || node_list_add(&vacancy->leaving, node) < 0)
		vacancy->result = -EBUSY;
	node_set_origin(overlay, node, NULL);
	while (node->names) {
		if (node->names->pinned)
			vacancy->result = -EBUSY;
		notice_entry(overlay, node->names);
		entry_link(overlay, node->names, NULL);
	}
}

static void expel_unless_hosts(struct overlay *overlay, struct node *node, void *vacancy)
{
	if (!can_stay(overlay, node))
		expel(vacancy, node);
}

/* The list grows as it is worked through. */
static void expel_their_contents(struct vacancy *vacancy)
{
	for (size_t i = 0; i < vacancy->leaving.count; i++) {
		const struct directory *directory = vacancy->leaving.nodes[i]->directory;

		for (size_t slot = 0; directory && slot < directory->slot_count; slot++) {
			const struct entry *entry = entry_in_slot(directory, slot);

			if (entry && entry->child)
				expel(vacancy, entry->child);
		}
	}
}

/* ---- What is left of the layer in the others ---- */

/* A recorded entry that still has a child is a directory's that stays. */
static void clear_entries(struct overlay *overlay, struct directory *directory)
{
	for (size_t slot = 0; directory->recorded_count > 0 && slot < directory->slot_count;
	     slot++) {
		struct entry *entry = entry_in_slot(directory, slot);

		if (!entry || !entry->recorded)
			continue;
		directory->recorded_count--;
		entry->recorded = entry->stored = false;
		entry->child_id = entry->covered_id = entry->revision = 0;
		if (entry->child)
			continue;
		notice_entry(overlay, entry);
		entry_remove(entry);
		directory->listed = false;
	}
}

static bool is_in_workspace(const struct overlay *overlay, const struct node *node)
{
	scoped_buffer path = { 0 };

	return node_host_path(overlay, node, &path) < 0 ||
	       path_is_within(path.data, overlay->config.workspace);
}

static void clear_node(struct overlay *overlay, struct node *node, maybe_unused void *context)
{
	if (node->directory)
		clear_entries(overlay, node->directory);
	if (node->record || (node->read_noted && is_in_workspace(overlay, node))) /* VACATE3 */
		notice_content(overlay, node);
	if (node->record) {
		node->seen.version.mode = node->seen.version.mode ?: node_type(node);
		node->verified = node->no_xattrs = false;
		record_destroy(take_ptr(node->record));
	}
	node->stored = node->read_noted = node->write_told = false;
	node->written_through = node->has_login = node->approved = false;
}

static void stop_threads(struct overlay *overlay)
{
	tree_enter(overlay);
	overlay->closing = true;
	tree_signal(overlay);
	tree_leave(overlay);

	copier_close(overlay);
	chores_stop(overlay);
}

static int clear(struct vacancy *vacancy)
{
	struct overlay *overlay = vacancy->overlay;
	scoped_atomic_tree(overlay);

	sqlite_reads_free(overlay);
	silent_writes_close(overlay);
	overlay_git.close(overlay);
	overlay->silent_writes = NULL;
	overlay->git = NULL;
	if (silent_writes_open(overlay) < 0 || overlay_git.open(overlay) < 0 ||
	    checkpoint_abandon(overlay) < 0)
		return -ENOMEM;

	nodes_visit(overlay, expel_unless_hosts, vacancy);
	expel_their_contents(vacancy);
	nodes_visit(overlay, clear_node, NULL);
	paths_changed(overlay);
	overlay->touches = 0;
	return vacancy->result;
}

int overlay_clear(struct overlay *overlay, struct vacancy **ret)
{
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	(*ret)->overlay = (*ret)->leaving.overlay = overlay;
	stop_threads(overlay);
	return clear(*ret);
}

/* How many of those that are leaving, from the first on, the caller has given back. */
static size_t count_forgotten(const struct node_list *leaving, size_t known)
{
	struct overlay *overlay = leaving->overlay;
	scoped_tree(overlay);

	while (known < leaving->count && leaving->nodes[known]->lookups == 0)
		known++;
	return known;
}

int overlay_await_forgotten(const struct vacancy *vacancy)
{
	const int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + FORGET_WAIT_NS;
	const struct timespec pause = timespec_from_ns(FORGET_POLL_NS);
	const struct node_list *leaving = &vacancy->leaving;

	for (size_t count = 0; (count = count_forgotten(leaving, count)) < leaving->count;) {
		if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return -ETIMEDOUT;
		(void)nanosleep(&pause, NULL);
	}
	return 0;
}

/* ---- Changing stores ---- */

static void take_stock(struct overlay *overlay, struct node *node, void *context)
{
	struct vacancy *vacancy = context;

	if (node->record || node->read_noted)
		vacancy->result = -EBUSY;
	if (node->lookups == 0 && !node->names)
		return;
	if (!can_stay(overlay, node)) {
		vacancy->result = -EBUSY;
	} else if (node->seen.device != overlay->workspace_device) {
		vacancy->devices[device_number_of(node)] = node->seen.device;
		vacancy->device_count = MAX(vacancy->device_count, device_number_of(node) + 1);
	}
}

int overlay_vacate(struct vacancy *vacancy)
{
	struct overlay *overlay = vacancy->overlay;
	scoped_tree(overlay);

	node_list_free(&vacancy->leaving);
	nodes_free_idle(overlay);
	nodes_visit(overlay, take_stock, vacancy);
	vacancy->first_id = roundup(store_new_node_id(overlay->config.store), ID_STRIDE);
	if (vacancy->first_id > FIRST_ID_MAX || overlay->touches > 0)
		return -EBUSY;

	overlay->config.store = NULL;
	overlay->hooks = (struct overlay_hooks){ 0 };

	scoped_lock(&overlay->common_lock);
	overlay->lock_waits = (struct lock_waits){ 0 };
	return vacancy->result;
}

int overlay_occupy(const struct vacancy *vacancy, struct store *store)
{
	struct overlay *overlay = vacancy->overlay;
	scoped_tree(overlay);

	store_skip_node_ids(store, vacancy->first_id);
	for (size_t i = 0; i < vacancy->device_count; i++) {
		uint32_t number;

		/* A device that does not exist keeps the place of one that is forgotten. */
		int r = store_device_number(store, vacancy->devices[i] ?: UINT64_MAX - i, &number);
		if (r < 0 || number != i)
			return r < 0 ? r : -ESTALE;
	}
	overlay->config.store = store;
	overlay->closing = false;
	return chores_start(overlay);
}

void vacancy_free(struct vacancy *vacancy)
{
	if (!vacancy)
		return;

	struct overlay *overlay = vacancy->overlay;
	scoped_tree(overlay);
	node_list_free(&vacancy->leaving);
	free(vacancy);
}
