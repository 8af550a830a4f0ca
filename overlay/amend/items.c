/* The items of an amendment, with what their entries held at its revision. */
#include "base/array.h"
#include "overlay/amend/amending.h"

/* A directory that the session removed, and the one that it made in its place. */
struct remade {
	uint64_t removed, made;
};

struct item_reader {
	struct amending *amending;
	struct remade *remade;
	size_t remade_count, remade_capacity;
};

static int get_entry(const struct amending *amending, uint64_t dir, const char *name,
		     struct entry_row *ret)
{
	return store_get_entry(amending->overlay->config.store, amending->head.revision, dir, name,
			       ret);
}

/* -ENOENT if the entry had no row at that revision, and so was no change. */
static int read_entry(const struct amending *amending, struct item *item)
{
	struct entry_row row;

	int r = get_entry(amending, item->then.dir, item->then.name, &row);
	if (r < 0)
		return r;
	item->then.child = row.child;
	item->replaced = item->then.covered = row.covered;
	return 0;
}

/* In a directory that was made again, the base's names are those of the removed one. */
static int find_replaced(struct item_reader *reader, struct item *item)
{
	size_t above = reader->remade_count;
	struct entry_row base;

	while (!item->replaced && above > 0 && reader->remade[above - 1].made != item->then.dir)
		above--;
	if (!item->replaced && above > 0) {
		int r = get_entry(reader->amending, reader->remade[above - 1].removed,
				  item->then.name, &base);
		if (r < 0)
			return r == -ENOENT ? 0 : r;
		item->replaced = base.covered;
	}
	if (!item->replaced)
		return 0;
	if (array_reserve(reader->remade, reader->remade_capacity, reader->remade_count + 1) < 0)
		return -ENOMEM;
	reader->remade[reader->remade_count++] =
		(struct remade){ item->replaced, item->then.child };
	return 0;
}

static bool belongs_only_to(const struct item *item, const struct node_row *node)
{
	return !S_ISDIR(node->mode) && node->names == (node->id == item->then.child) &&
	       node->covers == (node->id == item->then.covered);
}

/* Gives 1 if the item is solitary. */
static int classify(struct item_reader *reader, struct item *item)
{
	const uint64_t ids[] = { item->then.child, item->then.covered };
	bool is_solitary = item->action == AMEND_SETTLE;
	struct node_row node;

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		if (!ids[i])
			continue;

		int r = amending_read_node(reader->amending, ids[i], &node);
		if (r < 0)
			return r;
		if (i == 0 && S_ISDIR(node.mode) && !(node.flags & NODE_HOST))
			return find_replaced(reader, item);
		is_solitary &= belongs_only_to(item, &node);
	}

	/* Going back, a name in a directory that was made again is read from two entries. */
	const enum amend_way way = reader->amending->head.way;
	return is_solitary &&
	       (way == AMEND_FORWARD || (way == AMEND_BACK_FROM_HOST && reader->remade_count == 0));
}

static int add_item(struct item_reader *reader, struct item *item)
{
	struct amending *amending = reader->amending;

	int r = item->then.name ? read_entry(amending, item) ?: classify(reader, item) : 0;
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	if (r > 0) {
		if (array_reserve(amending->solitary, amending->solitary_capacity,
				  amending->solitary_count + 1) < 0)
			return -ENOMEM;
		amending->solitary[amending->solitary_count++] =
			item->then.child ?: item->then.covered;
		return 0;
	}
	if (array_reserve(amending->items, amending->item_capacity, amending->item_count + 1) < 0)
		return -ENOMEM;
	amending->items[amending->item_count++] = *item;
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

int items_read(struct amending *amending)
{
	struct item_reader reader = { amending };
	size_t position = 0;
	struct item item;

	int r = message_read_head(amending->message, &position, &amending->head);
	while (r == 0 && position < amending->message->size)
		r = message_read_item(amending->message, &position, &item)
			    ?: add_item(&reader, &item);
	free(reader.remade);
	if (amending->solitary_count > 1)
		qsort(amending->solitary, amending->solitary_count, sizeof(uint64_t), compare_ids);
	return r;
}

bool items_is_solitary(const struct amending *amending, uint64_t child, uint64_t covered)
{
	const uint64_t id = child ?: covered;

	return amending->solitary_count > 0 &&
	       bsearch(&id, amending->solitary, amending->solitary_count, sizeof(id), compare_ids);
}

int items_visit_solitary(const struct amending *amending, item_visitor *visit, void *context)
{
	size_t position = 0;
	struct item item;

	int r = message_read_head(amending->message, &position, &(struct amend_head){ 0 });
	while (r == 0 && amending->solitary_count > 0 && position < amending->message->size) {
		r = message_read_item(amending->message, &position, &item);
		if (r < 0 || item.action != AMEND_SETTLE)
			continue;
		r = read_entry(amending, &item);
		if (r == -ENOENT)
			r = 0;
		else if (r == 0 && items_is_solitary(amending, item.then.child, item.then.covered))
			r = visit(context, &item);
	}
	return r;
}
