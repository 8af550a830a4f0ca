#include "overlay/tree/record.h"

#include "overlay/tree/checkpoint.h"
#include "overlay/tree/ino.h"
#include "overlay/tree/stat.h"

void record_changed(struct overlay *overlay, struct node *node)
{
	if (node->record)
		node->record->revision = store_revision(overlay->config.store);
	if (node->changed)
		return;
	node->changed = true;
	node->next_changed = __atomic_exchange_n(&overlay->changed_nodes, node, __ATOMIC_RELAXED);
	node_hold(node);
	checkpoint_note_change(overlay);
}

static void record_entry_changed(struct overlay *overlay, struct entry *entry)
{
	entry->revision = store_revision(overlay->config.store);
	if (entry->changed)
		return;
	entry->changed = true;
	entry->next_changed =
		__atomic_exchange_n(&overlay->changed_entries, entry, __ATOMIC_RELAXED);
	node_hold(entry->dir);
	checkpoint_note_change(overlay);
}

void record_touch_status(struct overlay *overlay, struct node *node)
{
	if (!node_shows_own_times(node))
		node->record->flags &= ~(uint32_t)NODE_OWNS_TIMES;
	node->record->ctime_ns = clock_ns(CLOCK_REALTIME);
	record_changed(overlay, node);
}

void record_touch_content(struct overlay *overlay, struct node *node)
{
	struct record *record = node->record;

	if (!node_shows_own_times(node))
		record->atime_ns = node->seen.atime_ns;
	record_touch_status(overlay, node);
	record->mtime_ns = record->ctime_ns;
	record->flags |= NODE_OWNS_TIMES;
}

static void set_recorded(struct overlay *overlay, struct entry *entry, bool recorded)
{
	struct directory *directory = entry->dir->directory;

	directory->recorded_count =
		recorded ? directory->recorded_count + 1 : directory->recorded_count - 1;
	entry->recorded = recorded;
	entry->presented = false;
	entry->child_id = entry->covered_id = recorded && entry->child ? entry->child->id : 0;
	record_entry_changed(overlay, entry);
}

/* The directories of its names are recorded already. */
static int record_alone(struct overlay *overlay, struct node *node)
{
	struct record *record = malloc(sizeof(*record));

	if (!record)
		return -ENOMEM;
	*record = (struct record){
		.flags = NODE_HOST,
		.mode = node->seen.version.mode,
		.base.version = node->seen.version,
	};
	node->record = record;
	if (node->directory)
		node->directory->loaded = true;
	for (struct entry *name = node->names; name; name = name->next_name) {
		set_recorded(overlay, name, true);
		record->names++;
		record->covers++;
	}
	record_changed(overlay, node);
	return 0;
}

static int record_directories(struct overlay *overlay, struct node *dir)
{
	while (!dir->record) {
		struct node *top = dir;

		while (top->origin && !top->origin->dir->record)
			top = top->origin->dir;
		if (!top->origin && top != overlay->root)
			return -ENOENT; /* the host has removed it */

		int r = record_alone(overlay, top);
		if (r < 0)
			return r;
	}
	return 0;
}

int record_node(struct overlay *overlay, struct node *node)
{
	if (node->record)
		return 0;
	assert(tree_is_whole());
	if (node->directory)
		return record_directories(overlay, node);

	for (struct entry *name = node->names, *next; name; name = next) {
		next = name->next_name;

		int r = record_directories(overlay, name->dir);
		if (r == -ENOENT)
			entry_vanish(overlay, name);
		else if (r < 0)
			return r;
	}
	return record_alone(overlay, node);
}

int record_entry(struct overlay *overlay, struct node *dir, const char *name, struct entry **ret)
{
	int r = record_node(overlay, dir);
	if (r < 0)
		return r;

	struct entry *entry = entry_find(overlay, dir, name);
	if (entry && !entry->recorded && entry->child)
		r = record_node(overlay, entry->child);
	if (!entry)
		entry = entry_new(overlay, dir, name);
	if (r < 0 || !entry)
		return r < 0 ? r : -ENOMEM;
	if (!entry->recorded)
		set_recorded(overlay, entry, true);
	*ret = entry;
	return 0;
}

/* A file is linked by each of its names, and a directory by each of its subdirectories. */
static void count_link(struct overlay *overlay, const struct entry *entry, struct node *node,
		       int32_t step)
{
	struct node *counted = node->directory ? entry->dir : node;

	counted->record->link_delta += step;
	record_changed(overlay, counted);
	record_changed(overlay, node);
}

void record_set_child(struct overlay *overlay, struct entry *entry, struct node *child)
{
	if (entry->child) {
		entry->child->record->names--;
		count_link(overlay, entry, entry->child, -1);
	}
	entry_link(overlay, entry, child);
	entry->child_id = child ? child->id : 0;
	if (child) {
		child->record->names++;
		count_link(overlay, entry, child, +1);
	}
	record_entry_changed(overlay, entry);
}

void record_set_covered(struct overlay *overlay, struct entry *entry, struct node *covered)
{
	struct node *old = entry->covered_id ? node_find(overlay, entry->covered_id) : NULL;

	if (old == covered)
		return;
	if (old) {
		old->record->covers--;
		count_link(overlay, entry, old, +1);
		if (old->origin == entry)
			node_set_origin(overlay, old, NULL);
	}
	entry->covered_id = covered ? covered->id : 0;
	if (covered) {
		covered->record->covers++;
		count_link(overlay, entry, covered, -1);
		if (!covered->origin)
			node_set_origin(overlay, covered, entry);
	}
	record_entry_changed(overlay, entry);
}

void record_tidy(struct overlay *overlay, struct entry *entry)
{
	if (entry->child_id != 0 || entry->covered_id != 0)
		return;
	set_recorded(overlay, entry, false);
	entry_remove(entry);
}

void record_disown(struct overlay *overlay, struct node *node, uint32_t flags)
{
	struct record *record = node->record;

	if (flags & NODE_OWNS_CONTENT) {
		flags |= NODE_BASE_KEPT | NODE_BASE_UNSEEN | NODE_BASE_UNREAD;
		body_close(take_ptr(record->body));
		body_close(take_ptr(record->base.body));
		node->verified = false;
	}
	if (flags & NODE_OWNS_XATTRS) {
		body_close(take_ptr(record->xattrs));
		body_close(take_ptr(record->base.xattrs));
		node->no_xattrs = false;
	}
	record->flags &= ~flags;
	record_changed(overlay, node);
}

static uint32_t flags_of_made(const struct overlay *overlay)
{
	return overlay->config.owners == OWNERS_REAL ? NODE_OWNS_ANYTHING
						     : NODE_OWNS_ANYTHING & ~NODE_OWNS_OWNER;
}

struct node *record_make(struct overlay *overlay, mode_t mode, uid_t uid, gid_t gid)
{
	const uint64_t id = store_new_node_id(overlay->config.store);
	const int64_t now = clock_ns(CLOCK_REALTIME);
	struct record *record = malloc(sizeof(*record));
	struct node *node = record ? node_new(overlay, id, ino_for_made(id), mode) : NULL;

	if (!node) {
		free(record);
		return NULL;
	}
	*record = (struct record){
		.flags = flags_of_made(overlay),
		.mode = mode,
		.uid = uid,
		.gid = gid,
		.link_delta = S_ISDIR(mode) ? 2 : 0,
		.atime_ns = now,
		.mtime_ns = now,
		.ctime_ns = now,
	};
	node->record = record;
	if (node->directory)
		node->directory->loaded = true;
	return node;
}

void record_adopt(struct overlay *overlay, struct node *node)
{
	struct record *record = node->record;
	struct stat st;

	node_stat(overlay, node, &st);
	record->flags = flags_of_made(overlay);
	record->mode = st.st_mode;
	record->uid = st.st_uid;
	record->gid = st.st_gid;
	record->atime_ns = timespec_to_ns(st.st_atim);
	record->mtime_ns = timespec_to_ns(st.st_mtim);
	record->ctime_ns = timespec_to_ns(st.st_ctim);
	record->link_delta += node->directory ? 2 : 0;
	body_close(record->base.body);
	body_close(record->base.xattrs);
	record->base = (struct base){ 0 };
	node->missing = false;
	record_changed(overlay, node);
}

bool record_matters(const struct node *node)
{
	const struct directory *directory = node->directory;
	uint32_t in_place = 0;

	if (!node->record)
		return false;
	if (!node_is_host(node) || node_has(node, NODE_OWNS_ANYTHING & ~NODE_OWNS_TIMES))
		return true;
	if (directory && (!directory->loaded || directory->recorded_count > 0))
		return true;
	if (node->origin && !node_follows_host(node->origin->dir))
		return true; /* a pinned directory shows only what has a row */

	/* Names that are not loaded cannot be reached from here, so they keep the row too. */
	for (const struct entry *name = node->names; name; name = name->next_name)
		in_place += entry_is_in_place(name) && !name->presented;
	return in_place != node->record->names || in_place != node->record->covers;
}

void entry_vanish(struct overlay *overlay, struct entry *entry)
{
	struct node *child = entry->child;

	entry_link(overlay, entry, NULL);
	if (child && child->origin == entry)
		node_set_origin(overlay, child, child->names);
	if (child) {
		child->verified = false; /* it has a link less */
		notice_attributes(overlay, child);
	}
	notice_name(overlay, entry->dir, entry->name);
	notice_content(overlay, entry->dir);
	entry_remove(entry);
}

static void unrecord(struct overlay *overlay, struct node *node)
{
	for (struct entry *name = node->names; name; name = name->next_name)
		set_recorded(overlay, name, false);
	record_destroy(take_ptr(node->record));
	record_changed(overlay, node);
	notice_attributes(overlay, node);
}

void record_prune(struct overlay *overlay, struct node *node)
{
	while (node && node->record && node != overlay->root && !node->writer &&
	       !record_matters(node)) {
		struct node *dir = node->origin ? node->origin->dir : NULL;

		unrecord(overlay, node);
		if (node->missing && node->origin && !node->origin->pinned)
			entry_vanish(overlay, node->origin);
		node = dir;
	}
}
