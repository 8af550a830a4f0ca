/* Discarding: an entry goes back to what it covers. */
#include "overlay/amending.h"
#include "overlay/record.h"

static bool reverts(const struct item *item)
{
	return item->action == AMEND_REVERT || item->action == AMEND_REVERT_UNCHANGED;
}

/* Sets *ret to NULL where there is nothing to revert. It does not record the entry. */
static int find_changed(struct amending *amending, const struct item *item, struct entry **ret,
			struct node **ret_covered)
{
	struct overlay *overlay = amending->overlay;
	struct node *dir;

	int r = revive(amending, item->then.dir, &dir);
	if (r == 0)
		r = dir ? load_entries(overlay, dir) : -EBADMSG;
	*ret = r < 0 ? NULL : entry_find(overlay, dir, item->then.name);
	if (*ret && !(*ret)->recorded)
		*ret = NULL;
	if (*ret)
		r = load_child(overlay, *ret);
	return r == 0 && *ret ? load_covered(overlay, *ret, ret_covered) : r;
}

static bool is_listed(const struct amending *amending, const struct entry *entry,
		      const struct item *items, size_t count)
{
	for (size_t i = 0; entry && i < count; i++)
		if (reverts(&items[i]) && items[i].then.child == entry->child_id &&
		    entry->revision <= amending->revision)
			return true;
	return false;
}

/* A directory can have one name only, so the name that it has now must be going too. */
int revert_check(struct amending *amending, const struct item *items, size_t count)
{
	struct entry *entry;
	struct node *covered;
	int r = 0;

	/* The first round loads the names that the second looks for. */
	for (size_t i = 0; r == 0 && i < 2 * count; i++) {
		if (!reverts(&items[i % count]))
			continue;
		r = find_changed(amending, &items[i % count], &entry, &covered);
		if (r == 0 && i >= count && items[i % count].action == AMEND_REVERT && entry &&
		    covered && covered->directory && covered != entry->child &&
		    covered->record->names > 0 &&
		    !is_listed(amending, covered->names, items, count))
			r = -EMLINK;
	}
	return r;
}

/* A directory's own row changes with its names, which is no reason to keep it. */
static bool changed_since(const struct amending *amending, const struct item *item,
			  const struct entry *entry, const struct node *covered)
{
	const struct node *child = entry->child;
	struct node_row then;

	if (entry->child_id != item->then.child || entry->covered_id != item->then.covered)
		return true;
	if (covered && covered != child && covered->directory && covered->record->names > 0)
		return true;
	if (!child)
		return false;
	if (child->directory && !node_is_host(child))
		return true; /* it may hold changes that are not listed */
	return amending_read_node(amending, child->id, &then) < 0 ||
	       then.body != body_id(child->record->body) ||
	       then.xattrs != body_id(child->record->xattrs) || then.mode != child->record->mode ||
	       then.uid != child->record->uid || then.gid != child->record->gid ||
	       (then.flags ^ child->record->flags) & (NODE_OWNS_ANYTHING & ~NODE_OWNS_TIMES);
}

int revert_item(struct amending *amending, const struct item *item)
{
	struct entry *entry;
	struct node *covered;

	int r = find_changed(amending, item, &entry, &covered);
	if (r < 0 || !entry)
		return r;
	if (item->action == AMEND_REVERT_UNCHANGED && changed_since(amending, item, entry, covered))
		return 0;

	r = amending_entry(amending, item, &entry);
	if (r == 0 && covered)
		r = node_list_add(&amending->to_reset, covered);
	if (r == 0 && covered)
		r = node_list_add(&amending->disturbed, covered);
	if (r == 0)
		r = amending_set_child(amending, entry, covered);
	if (r == 0) {
		entry->presented = false;
		record_tidy(amending->overlay, entry);
	}
	return r;
}
