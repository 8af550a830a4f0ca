/* A commit plans from one revision, and the session goes on until the layer is amended. */
#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#include <uthash.h>
#include <xxhash.h>

#include "base/array.h"
#include "overlay/amend/amending.h"
#include "overlay/tree/record.h"

struct counterpart {
	uint64_t old_id;
	struct node *node;
	struct node *successor;
	uint64_t successor_id;
	UT_hash_handle by_old_id, by_node;
};

static bool is_taken(const struct amending *amending, const struct node *node)
{
	struct counterpart *counterpart;

	HASH_FIND(by_node, amending->by_node, &node, sizeof(struct node *), counterpart);
	return counterpart;
}

static int pair(struct amending *amending, uint64_t id, struct node *node)
{
	struct counterpart *counterpart = calloc(1, sizeof(*counterpart));

	if (!counterpart)
		return -ENOMEM;
	counterpart->old_id = id;
	counterpart->node = node;
	HASH_ADD(by_old_id, amending->by_old_id, old_id, sizeof(id), counterpart);
	if (!counterpart->by_old_id.tbl) {
		free(counterpart);
		return -ENOMEM;
	}
	HASH_ADD(by_node, amending->by_node, node, sizeof(struct node *), counterpart);
	return counterpart->by_node.tbl ? node_list_add(&amending->disturbed, node) : -ENOMEM;
}

static struct counterpart *find_counterpart(const struct amending *amending, uint64_t id)
{
	struct counterpart *counterpart;

	HASH_FIND(by_old_id, amending->by_old_id, &id, sizeof(id), counterpart);
	return counterpart;
}

uint64_t counterpart_successor(const struct amending *amending, uint64_t id)
{
	const struct counterpart *counterpart = find_counterpart(amending, id);

	return counterpart ? counterpart->successor_id : 0;
}

void counterparts_free(struct amending *amending)
{
	struct counterpart *counterpart = amending->by_old_id;

	HASH_CLEAR(by_node, amending->by_node);
	HASH_CLEAR(by_old_id, amending->by_old_id);
	for (struct counterpart *next; counterpart; counterpart = next) {
		next = counterpart->by_old_id.next;
		free(counterpart);
	}
}

/* Its counterpart so far, or the node itself if that still has its row; else NULL. */
static int peek(const struct amending *amending, uint64_t id, struct node **ret)
{
	struct overlay *overlay = amending->overlay;
	struct store *store = overlay->config.store;
	const struct counterpart *counterpart = find_counterpart(amending, id);
	struct node_row row;
	int r = 0;

	if (counterpart) {
		*ret = counterpart->successor ?: counterpart->node;
		return 0;
	}

	*ret = node_find(overlay, id);
	if (!*ret && store_get_node(store, store_revision(store), id, &row) == 0)
		r = load_node(overlay, id, ret);
	if (r < 0 || !*ret || (!(*ret)->record && id != ROOT_NODE_ID) || is_taken(amending, *ret))
		*ret = NULL;
	return r;
}

static int find_known(struct amending *amending, uint64_t id, struct node **ret)
{
	int r = peek(amending, id, ret);

	if (r < 0 || !*ret || find_counterpart(amending, id))
		return r;
	return record_node(amending->overlay, *ret) ?: pair(amending, id, *ret);
}

int counterpart_redirect(struct amending *amending, uint64_t id, struct node *removed,
			 struct node *made, uint64_t made_id)
{
	struct node *known;

	int r = find_known(amending, id, &known);
	if (r == 0 && !known && !is_taken(amending, removed))
		r = pair(amending, id, removed);

	struct counterpart *counterpart = find_counterpart(amending, id);
	if (counterpart) {
		counterpart->successor = made;
		counterpart->successor_id = made_id;
	}
	return r;
}

static struct node *make_from_row(struct overlay *overlay, uint64_t id, const struct node_row *row)
{
	struct record *record;

	if (record_from_row(overlay->config.store, row, &record) < 0)
		return NULL;

	struct node *node = node_new(overlay, id, row->ino, row->mode);
	if (!node) {
		record_destroy(record);
		return NULL;
	}
	record->names = record->covers = 0;
	record->link_delta = node->directory && !(row->flags & NODE_HOST) ? 2 : 0;
	node->record = record;
	node->seen = host_file_from_version(overlay->host, &row->base);
	if (node->directory)
		node->directory->loaded = true;
	return node;
}

struct node *counterpart_make_blank(struct overlay *overlay, uint64_t id,
				    const struct node_row *row)
{
	struct node_row blank = {
		.flags = NODE_HOST, .ino = row->ino, .mode = row->mode, .base = row->base
	};

	blank.base.mode = row->base.mode ?: row->mode;
	return make_from_row(overlay, id, &blank);
}

/* With what the row owns if the session made it, and as the host had it if not. */
static int remake(struct amending *amending, const struct node_row *row, struct node **ret)
{
	struct overlay *overlay = amending->overlay;
	const uint64_t id = store_new_node_id(overlay->config.store);

	*ret = row->flags & NODE_HOST ? counterpart_make_blank(overlay, id, row)
				      : make_from_row(overlay, id, row);
	return *ret ? pair(amending, row->id, *ret) : -ENOMEM;
}

/* Takes the node that is at the origin now if it will do, and else puts a new one there. */
static int find_at_origin(struct amending *amending, const struct node_row *row, struct node *dir,
			  struct node **ret)
{
	struct overlay *overlay = amending->overlay;
	struct node *there = NULL;

	int r = load_entries(overlay, dir);
	struct entry *entry = r < 0 ? NULL : entry_find(overlay, dir, row->origin_name);
	if (entry && (r = load_child(overlay, entry)) == 0)
		r = load_covered(overlay, entry, &there);
	if (r < 0)
		return r;

	if (there && node_type(there) == (row->mode & S_IFMT) && !is_taken(amending, there)) {
		*ret = there;
		r = record_node(overlay, there);
		return r < 0 ? r : pair(amending, row->id, there);
	}

	const bool follows =
		!entry || (entry_is_in_place(entry) &&
			   !(there && (record_matters(there) || is_taken(amending, there))));
	r = remake(amending, row, ret);
	if (r == 0)
		r = record_entry(overlay, dir, row->origin_name, &entry);
	if (r == 0)
		r = amending_set_covered(amending, entry, *ret);
	return r == 0 && follows ? amending_set_child(amending, entry, *ret) : r;
}

/* Climbs the chain of origins to a node that is known, and finds the rest on the way down. */
int counterpart_get(struct amending *amending, uint64_t id, struct node **ret)
{
	scoped_free uint64_t *below = NULL;
	size_t depth = 0, capacity = 0;
	struct node_row row;
	int r = 0;

	*ret = NULL;
	while (id != 0 && (r = find_known(amending, id, ret)) == 0 && !*ret) {
		r = amending_read_node(amending, id, &row);
		if (r < 0 || !(row.flags & NODE_HOST)) {
			r = r < 0 ? r : remake(amending, &row, ret);
			break;
		}
		if (depth == ORIGIN_DEPTH_MAX || row.origin_dir == 0)
			return -EBADMSG;
		if (array_reserve(below, capacity, depth + 1) < 0)
			return -ENOMEM;
		below[depth++] = id;
		id = row.origin_dir;
	}
	while (r == 0 && depth > 0) {
		r = amending_read_node(amending, below[--depth], &row);
		if (r == 0)
			r = find_at_origin(amending, &row, *ret, ret);
	}
	return r;
}
