/* Undoing a commit or a discard: an entry and its nodes become again what they were. */
#include "overlay/amend/amending.h"
#include "overlay/host/copyup.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/record.h"

/*
 * After a commit, the node that an entry covers is the one that was committed there, whatever its
 * id has become and wherever the session has moved it. Going on with it keeps it open in the
 * session, with what has been done to it since.
 */
static int find_committed(struct amending *amending, const struct item *item, struct entry *entry)
{
	struct node_row then;
	struct node *covered;

	int r = load_covered(amending->overlay, entry, &covered);
	if (r < 0 || !covered || covered->id == item->then.covered)
		return r;

	r = amending_read_node(amending, item->then.child, &then);
	if (r == 0 && node_type(covered) == (then.mode & S_IFMT))
		r = revive_as(amending, then.id, covered);
	return r;
}

static int prepare_item(struct amending *amending, struct item *item)
{
	struct overlay *overlay = amending->overlay;
	struct node *dir;

	int r = revive(amending, item->then.dir, &dir);
	if (r == 0 && dir)
		r = load_entries(overlay, dir);

	struct entry *entry = r == 0 && dir ? entry_find(overlay, dir, item->then.name) : NULL;
	if (entry)
		r = load_child(overlay, entry);
	if (r < 0 || !entry)
		return r;

	struct node *child = entry->child;
	item->changed_since = overlap_is_changed(entry);
	if (child && node_is_mere_copy(child))
		record_disown(overlay, child, NODE_OWNS_CONTENT | NODE_OWNS_TIMES);
	if (!item->then.child)
		return 0;
	if (item->action == AMEND_RESTORE_UNDONE)
		return find_committed(amending, item, entry);
	return child && child->id == item->then.child ? revive_as(amending, child->id, child) : 0;
}

static bool claims_committed(const struct item *item)
{
	return item->action == AMEND_RESTORE_UNDONE && item->then.child;
}

static void leave_out_dropped(struct item *items, size_t *count)
{
	size_t kept = 0;

	for (size_t i = 0; i < *count; i++)
		if (items[i].action != AMEND_RESTORE)
			items[kept++] = items[i];
	*count = kept;
}

/* What was committed goes first, lest a removed or dropped directory take its node. */
int restore_prepare(struct amending *amending, struct item *items, size_t *count)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < *count; i++)
		r = claims_committed(&items[i]) ? prepare_item(amending, &items[i]) : 0;
	if (r == 0)
		r = overlap_check(amending, items, *count, AMEND_RESTORE);
	if (r == -ETXTBSY) {
		leave_out_dropped(items, count);
		amending->left_out = true;
		r = 0;
	}
	for (size_t i = 0; r == 0 && i < *count; i++)
		if (amend_action_restores(items[i].action) && !claims_committed(&items[i]))
			r = prepare_item(amending, &items[i]);
	return r;
}

static void swap_bodies(struct body **a, struct body **b)
{
	struct body *first = *a;

	*a = *b;
	*b = first;
}

static void record_destroy_at(struct record **record)
{
	record_destroy(*record);
}

static int read_record(struct amending *amending, uint64_t id, struct node_row *row,
		       struct record **ret)
{
	int r = amending_read_node(amending, id, row);

	return r < 0 ? r : record_from_row(amending->overlay->config.store, row, ret);
}

/* A file that came back from another filesystem is a new inode, with its old size and mtime. */
static void excuse_move(struct overlay *overlay, struct node *node, const struct item *item)
{
	struct base *base = &node->record->base;

	if (item->host.mode == base->version.mode &&
	    (node->directory || (item->host.size == base->version.size &&
				 item->host.mtime_ns == base->version.mtime_ns)))
		base->version = item->host;
	else
		base_excuse_ctime(overlay, node);
	if (base->moved_ns)
		base->moved_ns = clock_ns(CLOCK_REALTIME);
}

static int restore_base(struct amending *amending, struct entry *entry, struct node *node,
			const struct item *item)
{
	const uint32_t base_flags = NODE_BASE_KEPT | NODE_BASE_UNSEEN;
	scoped(record_destroy_at) struct record *then = NULL;
	struct overlay *overlay = amending->overlay;
	struct record *record = node->record;
	struct node_row row;

	int r = read_record(amending, item->then.covered, &row, &then);
	if (r < 0)
		return r;

	record->flags = (record->flags & ~base_flags) | (then->flags & base_flags);
	record->base.version = then->base.version;
	record->base.moved_ns = then->base.moved_ns;
	swap_bodies(&record->base.body, &then->base.body);
	if (then->flags & NODE_OWNS_XATTRS)
		swap_bodies(&record->base.xattrs, &then->base.xattrs);

	node_set_origin(overlay, node, entry);
	if (item->has_host)
		excuse_move(overlay, node, item);
	descriptor_drop(overlay, node);
	node->seen = host_file_from_version(overlay->host, &record->base.version);
	node->verified = node->missing = node->no_xattrs = false;
	record_changed(overlay, node);
	notice_content(overlay, node);
	return 0;
}

/* What the node owns already is later than the row, and stays. */
static int restore_changes(struct amending *amending, struct node *node, uint64_t old_id)
{
	scoped(record_destroy_at) struct record *then = NULL;
	struct record *record = node->record;
	struct node_row row;

	int r = read_record(amending, old_id, &row, &then);
	if (r < 0)
		return r;

	const uint32_t taken = then->flags & ~record->flags & NODE_OWNS_ANYTHING;
	if (taken & NODE_OWNS_CONTENT)
		swap_bodies(&record->body, &then->body);
	if (taken & NODE_OWNS_XATTRS)
		swap_bodies(&record->xattrs, &then->xattrs);
	if (taken & NODE_OWNS_MODE)
		record->mode = then->mode;
	if (taken & NODE_OWNS_OWNER) {
		record->uid = then->uid;
		record->gid = then->gid;
	}
	if (taken & NODE_OWNS_TIMES) {
		record->atime_ns = then->atime_ns;
		record->mtime_ns = then->mtime_ns;
	}
	record->flags |= taken;
	record->ctime_ns = clock_ns(CLOCK_REALTIME);
	record_changed(amending->overlay, node);
	notice_content(amending->overlay, node);
	return 0;
}

int restore_item(struct amending *amending, const struct item *item)
{
	struct node *child, *covered, *replaced;
	struct entry *entry;

	int r = revive(amending, item->then.covered, &covered);
	if (r == 0)
		r = revive(amending, item->then.child, &child);
	if (r == 0)
		r = revive(amending, item->replaced, &replaced);
	if (r == 0)
		r = amending_entry(amending, item, &entry);
	if (r < 0)
		return r;

	if (child && replaced && child != replaced && child->directory && replaced->directory)
		r = remade_split(amending, item, child, replaced);
	if (r == 0)
		r = amending_set_covered(amending, entry, covered);
	if (r == 0 && covered)
		r = restore_base(amending, entry, covered, item);
	if (r == 0 && !item->changed_since)
		r = amending_set_child(amending, entry, child);
	if (r == 0 && child)
		r = restore_changes(amending, child, item->then.child);
	entry->presented = item->then.flags & ENTRY_PRESENTED;
	record_tidy(amending->overlay, entry);
	return r;
}
