/*
 * Whether dropped changes still fit the tree. A file can simply keep a later change. A rename or
 * a directory cannot: coming back in part, it would invent a removal, take later work with it, or
 * leave a directory with two names or none.
 */
#include "base/array.h"
#include "overlay/amend/amending.h"
#include "overlay/host/copyup.h"
#include "overlay/tree/record.h"

/* A node that an item makes, moves or removes. */
struct listed {
	uint64_t id;
	bool is_checked; /* that item is one of those being checked */
};

struct overlap {
	struct amending *amending;
	struct listed *listed; /* by rising id */
	size_t listed_count;
};

static int compare_ids(const void *a, const void *b)
{
	const uint64_t x = ((const struct listed *)a)->id, y = ((const struct listed *)b)->id;

	return (x > y) - (x < y);
}

static const struct listed *find_listed(const struct overlap *overlap, uint64_t id)
{
	const struct listed key = { id };

	return bsearch(&key, overlap->listed, overlap->listed_count, sizeof(key), compare_ids);
}

/* Both are NULL where nothing is known of the name. `dir` may be NULL too. */
static int find_name(struct overlay *overlay, struct node *dir, const char *name,
		     struct entry **ret, struct node **ret_covered)
{
	*ret = NULL;
	*ret_covered = NULL;
	if (!dir || !dir->directory)
		return 0;

	int r = load_entries(overlay, dir);
	if (r < 0 || !(*ret = entry_find(overlay, dir, name)))
		return r;
	return load_child(overlay, *ret) ?: load_covered(overlay, *ret, ret_covered);
}

static bool was_in_place(const struct amending *amending, const struct node_row *row)
{
	struct entry_row origin;

	return (row->flags & NODE_HOST) &&
	       store_get_entry(amending->overlay->config.store, amending->revision, row->origin_dir,
			       row->origin_name, &origin) == 0 &&
	       origin.child == row->id;
}

static bool has_own_check(const struct overlap *overlap, uint64_t id)
{
	const struct listed *listed = find_listed(overlap, id);

	return listed && listed->is_checked;
}

static bool is_removed(const struct overlap *overlap, uint64_t id, const struct node *dir)
{
	return dir && dir->record && dir->record->names == 0 && id != ROOT_NODE_ID &&
	       !has_own_check(overlap, id);
}

/* What has become of a file's other names is no change to this one. */
bool overlap_is_changed(const struct entry *entry)
{
	const struct node *child = entry->child;

	if (child && node_is_mere_copy(child))
		return false;
	return !entry_is_in_place(entry) ||
	       (child && !child->directory &&
		node_has(child, NODE_OWNS_ANYTHING & ~NODE_OWNS_TIMES));
}

/* The host has lost the directory, and it could not be put back under its name. */
static bool is_displaced(const struct amending *amending, const struct entry *entry,
			 const struct node *covered)
{
	if (covered && revive_is_taken(amending, covered))
		return true;
	return entry && overlap_is_changed(entry) && !(covered && covered->directory);
}

/* As revive() would find it, but changing nothing: NULL if the session has not touched it. */
static int find_directory(const struct overlap *overlap, uint64_t id, struct node **ret)
{
	struct amending *amending = overlap->amending;
	scoped_free uint64_t *below = NULL;
	size_t depth = 0, capacity = 0;
	struct node_row row;
	struct entry *entry;
	int r;

	while ((r = revive_peek(amending, id, ret)) == 0 && !*ret) {
		r = depth < ORIGIN_DEPTH_MAX ? amending_read_node(amending, id, &row) : -EBADMSG;
		if (r == 0 && !find_listed(overlap, id) && !was_in_place(amending, &row))
			r = -ETXTBSY;
		if (r < 0 || !(row.flags & NODE_HOST))
			break;
		if (array_reserve(below, capacity, depth + 1) < 0)
			return -ENOMEM;
		below[depth++] = id;
		id = row.origin_dir;
	}
	while (r == 0 && depth > 0 && !is_removed(overlap, id, *ret)) {
		id = below[--depth];
		r = amending_read_node(amending, id, &row)
			    ?: find_name(amending->overlay, *ret, row.origin_name, &entry, ret);
		if (r == 0 && is_displaced(amending, entry, *ret))
			r = -ETXTBSY;
	}
	return r == 0 && is_removed(overlap, id, *ret) ? -ETXTBSY : r;
}

static bool is_later(const struct entry *entry, uint64_t revision)
{
	return entry->revision > revision ||
	       (entry->child && entry->child->record->revision > revision);
}

static int check_nothing_later_within(struct amending *amending, struct node *top)
{
	scoped_node_list(dirs, amending->overlay);

	int r = node_list_add(&dirs, top);
	for (size_t i = 0; r == 0 && i < dirs.count; i++) {
		const struct directory *directory = dirs.nodes[i]->directory;

		r = load_entries(amending->overlay, dirs.nodes[i]);
		for (size_t slot = 0; r == 0 && slot < directory->slot_count; slot++) {
			struct entry *entry = entry_in_slot(directory, slot);

			if (!entry || !entry->recorded)
				continue;
			r = load_child(amending->overlay, entry);
			if (r == 0 && overlap_is_changed(entry) &&
			    is_later(entry, amending->revision))
				r = -ETXTBSY;
			if (r == 0 && entry->child && entry->child->directory)
				r = node_list_add(&dirs, entry->child);
		}
	}
	return r;
}

/* Whether the entry's change makes or removes a directory, or moves anything. */
static int is_entangled(const struct amending *amending, const struct entry_row *then)
{
	struct node_row child = { 0 }, covered = { 0 };

	if (then->child == then->covered)
		return 0;

	int r = then->child ? amending_read_node(amending, then->child, &child) : 0;
	if (r == 0 && then->covered)
		r = amending_read_node(amending, then->covered, &covered);
	if (r < 0)
		return r;
	return S_ISDIR(child.mode) || S_ISDIR(covered.mode) || (child.flags & NODE_HOST) ||
	       covered.names > 0;
}

/* A commit can have given the host's file or directory another name, and it cannot have both. */
static int check_not_moved(const struct amending *amending, uint64_t id, const struct node *here)
{
	struct node *node = NULL;
	struct node_row row;

	int r = id ? revive_peek(amending, id, &node) : 0;
	if (r < 0 || !node || node == here || !node->record || node->record->covers == 0)
		return r;
	r = amending_read_node(amending, id, &row);
	return r == 0 && (node->directory || row.base.nlink == 1) ? -ETXTBSY : r;
}

static int check_item(const struct overlap *overlap, const struct entry_row *then)
{
	struct amending *amending = overlap->amending;
	struct node *dir, *covered = NULL, *child = NULL;
	struct entry *entry = NULL;

	int r = find_directory(overlap, then->dir, &dir)
			?: find_name(amending->overlay, dir, then->name, &entry, &covered);
	if (r == 0)
		r = check_not_moved(amending, then->covered, covered);
	if (r == 0 && then->child)
		r = revive_peek(amending, then->child, &child);
	if (r < 0)
		return r;

	/* A restore can have brought a made directory back, under another name. */
	if (child && child->directory && !node_is_host(child) && child->record->names > 0 &&
	    (!entry || entry->child != child))
		return -ETXTBSY;
	if (entry && overlap_is_changed(entry))
		return (r = is_entangled(amending, then)) > 0 ? -ETXTBSY : r;
	if (!covered || !covered->directory || covered == child)
		return 0;
	if (covered->id != then->covered && has_own_check(overlap, covered->id))
		return 0; /* AMEND_REJOIN made it one with the removed directory, and it stays */

	struct node_row kept = { 0 };
	r = then->child == then->covered ? amending_read_node(amending, then->child, &kept) : 0;
	return r < 0 || S_ISDIR(kept.mode) ? r : check_nothing_later_within(amending, covered);
}

int overlap_check(struct amending *amending, const struct item *items, size_t count,
		  enum amend_action action)
{
	scoped_free struct listed *listed = calloc(2 * count + 1, sizeof(*listed));
	struct overlap overlap = { amending, listed };
	int r = 0;

	if (!listed)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		const struct entry_row *then = &items[i].then;
		const bool is_checked = items[i].action == action;

		if (then->child == then->covered)
			continue;
		listed[overlap.listed_count++] = (struct listed){ then->child, is_checked };
		listed[overlap.listed_count++] = (struct listed){ then->covered, is_checked };
	}
	qsort(listed, overlap.listed_count, sizeof(*listed), compare_ids);
	for (size_t i = 0; r == 0 && i < count; i++)
		if (items[i].action == action)
			r = check_item(&overlap, &items[i].then);
	return r;
}
