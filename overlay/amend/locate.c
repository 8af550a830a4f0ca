/*
 * From a past node to the present one. An id lasts only as long as its row, so a node that has lost
 * that is found through a name: the one that covers it if it was in its place, else its own.
 */
#include "base/array.h"
#include "overlay/amend/reversal.h"
#include "overlay/host/follow.h"
#include "overlay/tree/record.h"
#include "overlay/tree/stat.h"

int assignments_add(struct assignments *list, const struct assignment *assignment)
{
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->items[list->count++] = *assignment;
	return 0;
}

static int record_and_disturb(struct amending *amending, struct node *node)
{
	return node ? record_node(amending->overlay, node) ?: amending_disturb(amending, node) : 0;
}

static int prepare_exchange(struct amending *amending, const struct assignment *item)
{
	struct overlay *overlay = amending->overlay;
	struct node *covered;
	struct entry *entry;

	return record_and_disturb(amending, item->child)
		       ?: record_and_disturb(amending, item->covered)
		       ?: record_entry(overlay, item->dir, item->name->name, &entry)
		       ?: load_child(overlay, entry)
		       ?: load_covered(overlay, entry, &covered)
		       ?: record_and_disturb(amending, entry->child)
		       ?: record_and_disturb(amending, covered)
		       ?: record_and_disturb(amending, item->dir);
}

int assignments_exchange(struct reversal *reversal, struct assignment *items, size_t count)
{
	struct overlay *overlay = reversal->overlay;
	scoped_free struct node **covers = calloc(count + 1, sizeof(struct node *));
	int r = covers ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = prepare_exchange(reversal->amending, &items[i]);
	if (r < 0)
		return r;

	/* Every old cover goes first, so that a node's origin ends at its new one. */
	for (size_t i = 0; i < count; i++) {
		struct entry *entry = entry_find(overlay, items[i].dir, items[i].name->name);
		struct node *child = entry->child;

		covers[i] = items[i].covered;
		items[i].covered = entry->covered_id ? node_find(overlay, entry->covered_id) : NULL;
		if (items[i].covered != covers[i])
			record_set_covered(overlay, entry, NULL);
		if (child != items[i].child)
			record_set_child(overlay, entry, items[i].child);
		items[i].child = child;
	}
	for (size_t i = 0; i < count; i++)
		record_set_covered(overlay, entry_find(overlay, items[i].dir, items[i].name->name),
				   covers[i]);
	return 0;
}

int locate_presume(struct reversal *reversal, struct node *dir, const struct past_name *name,
		   struct node *node)
{
	struct assignments *presumed = &reversal->presumed;

	int r = assignments_add(presumed, &(struct assignment){ dir, node, node, name });
	if (r < 0)
		return r;
	r = assignments_exchange(reversal, &presumed->items[presumed->count - 1], 1);
	presumed->count -= r < 0;
	return r;
}

/* After an undo, the host no longer has what the tree stands on, and must not be asked. */
static bool may_ask_host(const struct reversal *reversal, const struct node *dir)
{
	if (reversal_is_from_host(reversal))
		return false;
	return dir == reversal->overlay->root || (dir->origin && dir->names);
}

int locate_name(struct reversal *reversal, struct node *dir, const char *name,
		struct present_name *ret)
{
	struct overlay *overlay = reversal->overlay;
	struct node *child;

	*ret = (struct present_name){ 0 };
	int r = may_ask_host(reversal, dir) ? follow_child(overlay, dir, name, &child)
					    : load_entries(overlay, dir);
	if ((r < 0 && r != -EACCES) || !(ret->entry = entry_find(overlay, dir, name)))
		return r == -EACCES ? 0 : r;

	r = load_child(overlay, ret->entry) ?: load_covered(overlay, ret->entry, &ret->covered);
	ret->child = ret->entry->child;
	return r;
}

/* The name through which a node is found, and in *ret_is_cover whether it covers or holds it. */
static const struct past_name *anchor_of(const struct reversal *reversal,
					 const struct past_node *past, bool *ret_is_cover)
{
	const struct past_name *name = past->name[AFTER], *origin = past->origin[AFTER];

	*ret_is_cover = origin && (!name || name == origin || reversal_is_from_host(reversal));
	return *ret_is_cover ? origin : name;
}

static struct node *if_alike(struct node *node, const struct past_node *past)
{
	return node && node_type(node) == past->type ? node : NULL;
}

static struct node *find_by_id(const struct reversal *reversal, const struct past_node *past)
{
	struct node *node =
		node_find(reversal->overlay, past->keys[AFTER].id ?: past->keys[BEFORE].id);

	return node && node->record && node->record->names > 0 ? if_alike(node, past) : NULL;
}

/* The host's hard links are one node, which another of its names may have loaded. */
static int find_twin(struct reversal *reversal, const struct node_row *row, struct node **ret)
{
	struct overlay *overlay = reversal->overlay;
	struct host_file file = host_file_from_version(overlay->host, &row->base);
	uint64_t ino;

	*ret = NULL;
	if (S_ISDIR(row->mode) || !(row->flags & NODE_HOST) || row->base.nlink < 2)
		return 0;
	file.device = (uint32_t)overlay->workspace_device;
	return ino_for_host(overlay, &file, &ino, ret);
}

static int make_again(struct reversal *reversal, struct past_node *past)
{
	struct overlay *overlay = reversal->overlay;
	struct node_row row;

	int r = past_read_row(&reversal->past, past, BEFORE, &row);
	if (r == 0 && !past->origin[AFTER])
		r = find_twin(reversal, &row, &past->present);
	if (r < 0 || past->present)
		return r;

	/* Under its own id where that is free, so that earlier work can be taken back by it. */
	const uint64_t id =
		node_find(overlay, row.id) ? store_new_node_id(overlay->config.store) : row.id;
	past->present = counterpart_make_blank(overlay, id, &row);
	past->is_new = true;
	return past->present ? amending_disturb(reversal->amending, past->present) : -ENOMEM;
}

static int find_under(struct reversal *reversal, struct past_node *past, struct node *dir)
{
	bool is_cover;
	const struct past_name *anchor = anchor_of(reversal, past, &is_cover);
	struct present_name now;

	int r = locate_name(reversal, dir, anchor->name, &now);
	if (r < 0)
		return r;
	past->present = if_alike(is_cover ? now.covered : now.child, past);

	if (!reversal_is_from_host(reversal)) {
		/* An editor puts a new file in the place of the old one. */
		if (past->name[AFTER] && S_ISREG(past->type) && if_alike(now.child, past) &&
		    !node_is_host(now.child) && !(past->present && past->present->names))
			past->present = now.child;
		return 0;
	}
	if (past->present || !is_cover || (now.entry && now.entry->recorded) ||
	    (anchor->child[AFTER] != past && !S_ISDIR(past->type)))
		return 0;
	return make_again(reversal, past) ?: locate_presume(reversal, dir, anchor, past->present);
}

/* Climbs to a node that needs no name to be found, then finds the others on the way back down. */
int locate_node(struct reversal *reversal, struct past_node *past, struct node **ret)
{
	scoped_free struct past_node **below = NULL;
	size_t depth = 0, capacity = 0;
	struct past_node *at = past;

	while (at && !at->is_located) {
		bool is_cover;
		const struct past_name *anchor = anchor_of(reversal, at, &is_cover);

		at->is_located = true;
		if (at == reversal->past.nodes[0])
			at->present = reversal->overlay->root;
		else if (!is_cover && (anchor || !at->origin[BEFORE]))
			at->present = find_by_id(reversal, at);
		if (at->present || !anchor)
			break;
		if (array_reserve(below, capacity, depth + 1) < 0)
			return -ENOMEM;
		below[depth++] = at;
		at = anchor->dir;
	}
	while (depth > 0 && at->present) {
		struct node *dir = at->present;

		at = below[--depth];
		int r = find_under(reversal, at, dir);
		if (r < 0)
			return r;
	}
	*ret = past ? past->present : NULL;
	return 0;
}

int locate_or_make(struct reversal *reversal, struct past_node *past, struct node **ret)
{
	int r = locate_node(reversal, past, ret);
	if (r < 0 || *ret || !past)
		return r;

	r = make_again(reversal, past);
	*ret = past->present;
	return r;
}
