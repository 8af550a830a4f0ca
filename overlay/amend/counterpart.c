/* A commit plans from one revision, and the session goes on until the layer is amended. */
#include "base/array.h"
#include "overlay/amend/amending.h"
#include "overlay/tree/record.h"

struct counterpart {
	uint64_t old_id;
	struct node *node;
	struct node *successor;
	uint64_t successor_id;
	struct table_link by_old_id, by_node;
};

static uint64_t hash_old_id(const struct table_link *link)
{
	return table_hash_number(container_of(link, const struct counterpart, by_old_id)->old_id);
}

/* Nodes do not overlap, so each gets a number of its own. */
static uint64_t hash_address(const struct node *node)
{
	return table_hash_number((uintptr_t)node / sizeof(*node));
}

static uint64_t hash_node(const struct table_link *link)
{
	return hash_address(container_of(link, const struct counterpart, by_node)->node);
}

static bool is_taken(const struct amending *amending, const struct node *node)
{
	if (amending->by_node.count == 0)
		return false;
	for (const struct table_link *link = table_chain(&amending->by_node, hash_address(node));
	     link; link = link->next)
		if (container_of(link, const struct counterpart, by_node)->node == node)
			return true;
	return false;
}

static int pair(struct amending *amending, uint64_t id, struct node *node)
{
	if ((!amending->by_old_id.chains && table_init(&amending->by_old_id, hash_old_id) < 0) ||
	    (!amending->by_node.chains && table_init(&amending->by_node, hash_node) < 0))
		return -ENOMEM;

	struct counterpart *counterpart = malloc(sizeof(*counterpart));
	if (!counterpart)
		return -ENOMEM;
	*counterpart = (struct counterpart){ id, node };
	table_add(&amending->by_old_id, &counterpart->by_old_id);
	table_add(&amending->by_node, &counterpart->by_node);
	return amending_disturb(amending, node);
}

static struct counterpart *find_counterpart(const struct amending *amending, uint64_t id)
{
	if (amending->by_old_id.count == 0)
		return NULL;
	for (struct table_link *link = table_chain(&amending->by_old_id, table_hash_number(id));
	     link; link = link->next) {
		struct counterpart *counterpart = container_of(link, struct counterpart, by_old_id);

		if (counterpart->old_id == id)
			return counterpart;
	}
	return NULL;
}

uint64_t counterpart_successor(const struct amending *amending, uint64_t id)
{
	const struct counterpart *counterpart = find_counterpart(amending, id);

	return counterpart ? counterpart->successor_id : 0;
}

static void free_counterpart(struct table_link *link)
{
	free(container_of(link, struct counterpart, by_old_id));
}

void counterpart_forget(struct amending *amending, uint64_t id)
{
	struct counterpart *counterpart = find_counterpart(amending, id);

	if (!counterpart)
		return;
	table_remove(&amending->by_old_id, &counterpart->by_old_id);
	table_remove(&amending->by_node, &counterpart->by_node);
	free(counterpart);
}

void counterparts_free(struct amending *amending)
{
	table_free(&amending->by_node);
	table_free_all(&amending->by_old_id, free_counterpart);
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
