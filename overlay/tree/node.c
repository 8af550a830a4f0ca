#include "base/array.h"
#include "overlay/tree/chores.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/tree.h"
#include "overlay/tree/watches.h"

#define IDLE_ROOM_KEPT 4096

static uint64_t hash_id(const struct table_link *link)
{
	return table_hash_number(container_of(link, const struct node, by_id)->id);
}

static uint64_t hash_ino(const struct table_link *link)
{
	return table_hash_number(container_of(link, const struct node, by_ino)->ino);
}

int nodes_init(struct overlay *overlay)
{
	int r = table_init(&overlay->nodes_by_id, hash_id);

	return r < 0 ? r : table_init(&overlay->nodes_by_ino, hash_ino);
}

/* If memory has run out, the node merely stays. */
static void mark_idle(struct overlay *overlay, struct node *node)
{
	scoped_lock(&overlay->common_lock);

	if (node->idle ||
	    array_reserve(overlay->idle, overlay->idle_capacity, overlay->idle_count + 1) < 0)
		return;
	node->idle = true;
	overlay->idle[overlay->idle_count++] = node;
}

struct node *node_new(struct overlay *overlay, uint64_t id, uint64_t ino, mode_t type)
{
	struct node *node =
		calloc(1, sizeof(*node) + (S_ISDIR(type) ? sizeof(struct directory) : 0));

	if (!node)
		return NULL;
	node->id = id;
	node->ino = ino;
	node->shard = id % SHARD_COUNT;
	if (S_ISDIR(type)) {
		node->directory = (struct directory *)(node + 1);
		node->directory->node = node;
	}
	mark_idle(overlay, node);

	scoped_lock(&overlay->common_lock);
	table_add(&overlay->nodes_by_id, &node->by_id);
	table_add(&overlay->nodes_by_ino, &node->by_ino);
	return node;
}

struct node *node_find(const struct overlay *overlay, uint64_t id)
{
	assert(tree_is_whole());
	for (struct table_link *link = table_chain(&overlay->nodes_by_id, table_hash_number(id));
	     link; link = link->next) {
		struct node *node = container_of(link, struct node, by_id);

		if (node->id == id)
			return node;
	}
	return NULL;
}

struct node *node_find_by_ino(const struct overlay *overlay, uint64_t ino, const struct node *after)
{
	assert(tree_is_whole());

	struct table_link *link =
		after ? after->by_ino.next
		      : table_chain(&overlay->nodes_by_ino, table_hash_number(ino));

	while (link && container_of(link, struct node, by_ino)->ino != ino)
		link = link->next;
	return link ? container_of(link, struct node, by_ino) : NULL;
}

void node_set_ino(struct overlay *overlay, struct node *node, uint64_t ino)
{
	table_remove(&overlay->nodes_by_ino, &node->by_ino);
	node->ino = ino;
	table_add(&overlay->nodes_by_ino, &node->by_ino);
}

void nodes_visit(struct overlay *overlay, node_visitor *visit, void *context)
{
	const struct table *table = &overlay->nodes_by_id;

	for (size_t i = 0; i < table->chain_count; i++)
		for (struct table_link *link = table->chains[i], *next; link; link = next) {
			next = link->next;
			visit(overlay, container_of(link, struct node, by_id), context);
		}
}

struct node *node_hold(struct node *node)
{
	if (node)
		node->holds++;
	return node;
}

void node_release(struct overlay *overlay, struct node *node)
{
	if (node && --node->holds == 0 && node->lookups == 0)
		mark_idle(overlay, node);
}

int node_list_add(struct node_list *list, struct node *node)
{
	if (array_reserve(list->nodes, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->nodes[list->count++] = node_hold(node);
	return 0;
}

void node_list_free(struct node_list *list)
{
	while (list->count > 0)
		node_release(list->overlay, list->nodes[--list->count]);
	free(take_ptr(list->nodes));
	list->capacity = 0;
}

static void free_node(maybe_unused struct overlay *overlay, struct node *node,
		      maybe_unused void *context)
{
	if (node->directory)
		entries_free(node->directory);
	record_destroy(node->record);
	free(node);
}

void nodes_free_idle(struct overlay *overlay)
{
	while (overlay->idle_count > 0) {
		struct node *node = overlay->idle[--overlay->idle_count];

		node->idle = false;
		if (node->holds > 0 || node->lookups > 0)
			continue;

		while (node->names)
			entry_link(overlay, node->names, NULL);
		node_set_origin(overlay, node, NULL);
		descriptor_drop(overlay, node);
		if (node->directory)
			watch_remove(overlay, node->directory);
		table_remove(&overlay->nodes_by_id, &node->by_id);
		table_remove(&overlay->nodes_by_ino, &node->by_ino);
		free_node(overlay, node, NULL);
		chore_later(overlay, CHORE_RETURN_MEMORY);
	}
	if (overlay->idle_capacity > IDLE_ROOM_KEPT) {
		free(take_ptr(overlay->idle));
		overlay->idle_capacity = 0;
	}
}

void nodes_free(struct overlay *overlay)
{
	for (struct entry *entry = overlay->changed_entries, *next; entry; entry = next) {
		next = entry->next_changed;
		if (entry->removed)
			free(entry);
	}
	nodes_visit(overlay, free_node, NULL);
	free(overlay->idle);
	table_free(&overlay->nodes_by_id);
	table_free(&overlay->nodes_by_ino);
}

void node_forget(struct overlay *overlay, struct node *node, uint64_t references)
{
	node->lookups -= references;
	if (node->lookups == 0)
		mark_idle(overlay, node);
}
