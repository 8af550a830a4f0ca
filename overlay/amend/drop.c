/* Discarding: an entry goes back to what it covers. */
#include "overlay/amend/amending.h"
#include "overlay/tree/record.h"

/* Sets *ret to NULL where there is nothing to drop. It does not record the entry. */
static int find_changed(struct amending *amending, const struct item *item, struct entry **ret,
			struct node **ret_covered)
{
	struct overlay *overlay = amending->overlay;
	struct node *dir;

	int r = counterpart_get(amending, item->then.dir, &dir);
	if (r == 0)
		r = dir ? load_entries(overlay, dir) : -EBADMSG;
	*ret = r < 0 ? NULL : entry_find(overlay, dir, item->then.name);
	if (*ret && !(*ret)->recorded)
		*ret = NULL;
	if (*ret)
		r = load_child(overlay, *ret);
	return r == 0 && *ret ? load_covered(overlay, *ret, ret_covered) : r;
}

/* A directory's own times change with its names, which is no reason to keep it. */
static bool changed_since(const struct amending *amending, const struct item *item,
			  const struct entry *entry)
{
	const struct record *now = entry->child ? entry->child->record : NULL;
	struct node_row then;

	if (entry->child_id != item->then.child || entry->covered_id != item->then.covered)
		return true;
	return now && (amending_read_node(amending, entry->child_id, &then) < 0 ||
		       then.body != body_id(now->body) || then.xattrs != body_id(now->xattrs) ||
		       then.mode != now->mode || then.uid != now->uid || then.gid != now->gid ||
		       (then.flags ^ now->flags) & (NODE_OWNS_ANYTHING & ~NODE_OWNS_TIMES));
}

static bool gained_a_name(const struct node *dir, uint64_t revision)
{
	for (size_t slot = 0; slot < dir->directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry && entry->recorded && entry->child_id && entry->revision > revision)
			return true;
	}
	return false;
}

int drop_check(struct amending *amending, const struct item *item)
{
	if (item->action != AMEND_DROP_OR_REFUSE)
		return 0;

	const struct entry *entry = amending_find_entry(amending->overlay, item);
	if (!entry || !entry->recorded)
		return 0;
	if (changed_since(amending, item, entry))
		return -ETXTBSY;

	/* A directory that the session made goes with all that it holds. */
	struct node *child = entry->child;
	if (!child || !child->directory || node_is_host(child))
		return 0;

	int r = load_entries(amending->overlay, child);
	return r == 0 && gained_a_name(child, amending->head.revision) ? -ETXTBSY : r;
}

static bool holds_what_stays(const struct node *dir)
{
	for (size_t slot = 0; slot < dir->directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry && entry->recorded && !entry->reverting)
			return true;
	}
	return false;
}

/* A directory can have one name only, so the name that it has now must be going too. */
static bool would_gain_a_name(const struct entry *entry, const struct node *covered)
{
	return covered && covered->directory && covered != entry->child &&
	       covered->record->names > 0 && !(covered->names && covered->names->reverting);
}

static bool would_lose_changes(const struct entry *entry)
{
	const struct node *child = entry->child;

	if (!child || !child->directory || entry_is_in_place(entry))
		return false;
	return child->origin ? !child->origin->reverting : holds_what_stays(child);
}

static bool is_removed(const struct node *dir)
{
	return dir->origin && dir->record->names == 0;
}

/* Whether it was removed and made again, or lies in a directory that was. */
static bool is_remade(const struct node *dir)
{
	for (; is_removed(dir); dir = dir->origin->dir) {
		const struct node *made = dir->origin->child;

		if (made && made->directory && !node_is_host(made))
			return true;
	}
	return false;
}

static bool would_have_no_directory(const struct entry *entry, const struct node *covered)
{
	return covered && is_removed(entry->dir) && !entry->dir->origin->reverting &&
	       !is_remade(entry->dir);
}

/* Returns 1 if the item's entry has to stay after all. */
static int reconsider(struct amending *amending, const struct item *item)
{
	struct entry *entry;
	struct node *covered;

	int r = find_changed(amending, item, &entry, &covered);
	if (r < 0 || !entry || !entry->reverting)
		return r;
	if (item->action != AMEND_DROP_UNCHANGED)
		return would_gain_a_name(entry, covered) ? -EMLINK : 0;
	entry->reverting = !would_gain_a_name(entry, covered) && !would_lose_changes(entry) &&
			   !would_have_no_directory(entry, covered);
	return !entry->reverting;
}

static int choose(struct amending *amending, const struct item *item)
{
	struct entry *entry;
	struct node *covered;

	int r = find_changed(amending, item, &entry, &covered);
	if (r < 0 || !entry)
		return r;
	entry->reverting =
		item->action != AMEND_DROP_UNCHANGED || !changed_since(amending, item, entry);
	return entry->child && entry->child->directory
		       ? load_entries(amending->overlay, entry->child)
		       : 0;
}

/* One entry that stays can keep another, so this goes round until no more do. */
int drop_prepare(struct amending *amending)
{
	struct item *items = amending->items;
	const size_t count = amending->item_count;
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = amend_action_drops(items[i].action) ? choose(amending, &items[i]) : 0;
	for (bool again = true; again && r >= 0;) {
		again = false;
		for (size_t i = count; r >= 0 && i-- > 0;) {
			r = amend_action_drops(items[i].action) ? reconsider(amending, &items[i])
								: 0;
			again |= r > 0;
		}
	}
	for (size_t i = 0; i < count; i++) {
		struct entry *entry = NULL;
		struct node *covered;

		if (amend_action_drops(items[i].action))
			(void)find_changed(amending, &items[i], &entry, &covered);
		if (entry) {
			items[i].changed_since = !entry->reverting;
			items[i].awaits_rejoining = items[i].action == AMEND_DROP_UNCHANGED &&
						    covered && is_remade(entry->dir);
			entry->reverting = false;
		}
	}
	return r < 0 ? r : 0;
}

static int reset_later(struct amending *amending, const struct item *item, struct node *covered)
{
	if (node_list_add(&amending->to_reset, covered) < 0 ||
	    amending_disturb(amending, covered) < 0)
		return -ENOMEM;
	return item->touch ? node_list_add(&amending->to_touch, covered) : 0;
}

int drop_item(struct amending *amending, const struct item *item)
{
	struct entry *entry;
	struct node *covered;

	int r = find_changed(amending, item, &entry, &covered);
	if (r < 0 || !entry)
		return r;

	if (item->changed_since || (item->awaits_rejoining && is_removed(entry->dir)))
		return 0;

	r = amending_entry(amending, item, &entry);
	if (r < 0)
		return r;
	if (covered && reset_later(amending, item, covered) < 0)
		return -ENOMEM;
	if (item->action != AMEND_DROP_UNCHANGED)
		amending_note_exchange(amending, entry, entry->child, covered);
	r = amending_set_child(amending, entry, covered);
	if (r < 0)
		return r;
	entry->presented = false;
	record_tidy(amending->overlay, entry);
	return 0;
}
