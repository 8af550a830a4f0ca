#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#include <uthash.h>
#include <xxhash.h>

#include "base/array.h"
#include "overlay/amend/amending.h"
#include "overlay/tree/record.h"

struct pairing {
	uint64_t old_id;
	struct node *node;
	struct node *successor;
	uint64_t successor_id;
	UT_hash_handle by_old_id, by_node;
};

int amending_read_node(const struct amending *amending, uint64_t id, struct node_row *ret)
{
	int r = store_get_node(amending->overlay->config.store, amending->revision, id, ret);

	return r == -ENOENT ? -EBADMSG : r;
}

bool revive_is_taken(const struct amending *amending, const struct node *node)
{
	struct pairing *pairing;

	HASH_FIND(by_node, amending->by_node, &node, sizeof(struct node *), pairing);
	return pairing;
}

static int pair(struct amending *amending, uint64_t id, struct node *node)
{
	struct pairing *pairing = calloc(1, sizeof(*pairing));

	if (!pairing)
		return -ENOMEM;
	pairing->old_id = id;
	pairing->node = node;
	HASH_ADD(by_old_id, amending->by_old_id, old_id, sizeof(id), pairing);
	if (!pairing->by_old_id.tbl) {
		free(pairing);
		return -ENOMEM;
	}
	HASH_ADD(by_node, amending->by_node, node, sizeof(struct node *), pairing);
	return pairing->by_node.tbl ? node_list_add(&amending->disturbed, node) : -ENOMEM;
}

static struct pairing *find_pairing(const struct amending *amending, uint64_t id)
{
	struct pairing *pairing;

	HASH_FIND(by_old_id, amending->by_old_id, &id, sizeof(id), pairing);
	return pairing;
}

void revive_redirect(struct amending *amending, uint64_t id, struct node *node, uint64_t node_id)
{
	struct pairing *pairing = find_pairing(amending, id);

	if (pairing) {
		pairing->successor = node;
		pairing->successor_id = node_id;
	}
}

uint64_t revive_successor(const struct amending *amending, uint64_t id)
{
	const struct pairing *pairing = find_pairing(amending, id);

	return pairing ? pairing->successor_id : 0;
}

void revive_end(struct amending *amending)
{
	struct pairing *pairing = amending->by_old_id;

	HASH_CLEAR(by_node, amending->by_node);
	HASH_CLEAR(by_old_id, amending->by_old_id);
	for (struct pairing *next; pairing; pairing = next) {
		next = pairing->by_old_id.next;
		free(pairing);
	}
}

int revive_peek(const struct amending *amending, uint64_t id, struct node **ret)
{
	struct overlay *overlay = amending->overlay;
	struct store *store = overlay->config.store;
	const struct pairing *pairing = find_pairing(amending, id);
	struct node_row row;
	int r = 0;

	if (pairing) {
		*ret = pairing->successor ?: pairing->node;
		return 0;
	}

	*ret = node_find(overlay, id);
	if (!*ret && store_get_node(store, store_revision(store), id, &row) == 0)
		r = load_node(overlay, id, ret);
	if (r < 0 || !*ret || (!(*ret)->record && id != ROOT_NODE_ID) ||
	    revive_is_taken(amending, *ret))
		*ret = NULL;
	return r;
}

static int find_partner(struct amending *amending, uint64_t id, struct node **ret)
{
	int r = revive_peek(amending, id, ret);

	if (r < 0 || !*ret || find_pairing(amending, id))
		return r;
	return record_node(amending->overlay, *ret) ?: pair(amending, id, *ret);
}

int revive_as(struct amending *amending, uint64_t id, struct node *node)
{
	struct node *partner;

	int r = find_partner(amending, id, &partner);
	if (r < 0 || partner || revive_is_taken(amending, node))
		return r;
	r = record_node(amending->overlay, node);
	return r < 0 ? r : pair(amending, id, node);
}

/* With what the row owns if the session made it, and as the host had it if not. */
static int remake(struct amending *amending, const struct node_row *row, struct node **ret)
{
	struct overlay *overlay = amending->overlay;
	struct node_row blank = { .flags = NODE_HOST, .mode = row->mode, .base = row->base };
	struct record *record;

	int r = record_from_row(overlay->config.store, row->flags & NODE_HOST ? &blank : row,
				&record);
	if (r < 0)
		return r;

	struct node *node =
		node_new(overlay, store_new_node_id(overlay->config.store), row->ino, row->mode);
	if (!node) {
		record_destroy(record);
		return -ENOMEM;
	}
	record->names = record->covers = 0;
	record->link_delta = node->directory && !(row->flags & NODE_HOST) ? 2 : 0;
	node->record = record;
	node->seen = host_file_from_version(overlay->host, &row->base);
	if (node->directory)
		node->directory->loaded = true;
	*ret = node;
	return pair(amending, row->id, node);
}

/* Takes the node that is at the origin now if it will do, and else puts a new one there. */
static int revive_at_origin(struct amending *amending, const struct node_row *row, struct node *dir,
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

	if (there && node_type(there) == (row->mode & S_IFMT) &&
	    !revive_is_taken(amending, there)) {
		*ret = there;
		r = record_node(overlay, there);
		return r < 0 ? r : pair(amending, row->id, there);
	}

	const bool follows =
		!entry || (entry_is_in_place(entry) &&
			   !(there && (record_matters(there) || revive_is_taken(amending, there))));
	r = remake(amending, row, ret);
	if (r == 0)
		r = record_entry(overlay, dir, row->origin_name, &entry);
	if (r == 0)
		r = amending_set_covered(amending, entry, *ret);
	return r == 0 && follows ? amending_set_child(amending, entry, *ret) : r;
}

/* Climbs the chain of origins to a node that has its partner, then revives on the way back down. */
int revive(struct amending *amending, uint64_t id, struct node **ret)
{
	scoped_free uint64_t *below = NULL;
	size_t depth = 0, capacity = 0;
	struct node_row row;
	int r = 0;

	*ret = NULL;
	while (id != 0 && (r = find_partner(amending, id, ret)) == 0 && !*ret) {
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
			r = revive_at_origin(amending, &row, *ret, ret);
	}
	return r;
}
