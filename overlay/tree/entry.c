#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/array.h"
#include "overlay/tree/tree.h"

static uint64_t hash_entry(const struct table_link *link)
{
	return container_of(link, const struct entry, link)->hash;
}

/* Seeded, because programs in the session choose the names. */
uint32_t entry_hash(const struct overlay *overlay, const struct node *dir, const char *name)
{
	return (uint32_t)XXH3_64bits_withSeed(name, strlen(name), overlay->hash_seed + dir->id);
}

struct entry *entry_find(const struct overlay *overlay, const struct node *dir, const char *name)
{
	assert(tree_covers(dir));
	if (!dir->directory || dir->directory->entries.count == 0)
		return NULL;

	const uint32_t hash = entry_hash(overlay, dir, name);
	for (struct table_link *link = table_chain(&dir->directory->entries, hash); link;
	     link = link->next) {
		struct entry *entry = container_of(link, struct entry, link);

		if (entry->hash == hash && strcmp(entry->name, name) == 0)
			return entry;
	}
	return NULL;
}

static int take_slot(struct directory *directory, struct entry *entry)
{
	if (directory->first_free) {
		entry->slot = (uint32_t)(directory->first_free >> 1);
		directory->first_free = directory->slots[entry->slot].next_free;
		if (directory->first_free >> 1 == entry->slot)
			directory->first_free = 0;
	} else {
		if (array_reserve(directory->slots, directory->slot_capacity,
				  directory->slot_count + 1) < 0)
			return -ENOMEM;
		entry->slot = (uint32_t)directory->slot_count++;
	}
	directory->slots[entry->slot].entry = entry;
	return 0;
}

/* Free slots form a list, whose last member points at itself. */
static void free_slot(struct directory *directory, uint32_t slot)
{
	uintptr_t self = (uintptr_t)slot << 1 | 1;

	directory->slots[slot].next_free = directory->first_free ? directory->first_free : self;
	directory->first_free = self;
}

struct entry *entry_new(struct overlay *overlay, struct node *dir, const char *name)
{
	struct table *entries = &dir->directory->entries;

	if (!entries->chains && table_init(entries, hash_entry) < 0)
		return NULL;

	const size_t size = strlen(name) + 1;
	struct entry *entry = calloc(1, MAX(sizeof(*entry), offsetof(struct entry, name) + size));

	if (!entry || take_slot(dir->directory, entry) < 0) {
		free(entry);
		return NULL;
	}
	memcpy(entry->name, name, size);
	entry->dir = dir;
	entry->hash = entry_hash(overlay, dir, name);
	table_add(entries, &entry->link);
	return entry;
}

void entry_remove(struct entry *entry)
{
	assert(tree_is_whole());
	table_remove(&entry->dir->directory->entries, &entry->link);
	free_slot(entry->dir->directory, entry->slot);
	if (entry->changed)
		entry->removed = true;
	else
		free(entry);
}

void entries_free(struct directory *directory)
{
	for (size_t slot = 0; slot < directory->slot_count; slot++)
		free(entry_in_slot(directory, slot));
	free(directory->slots);
	table_free(&directory->entries);
}

void entry_link(struct overlay *overlay, struct entry *entry, struct node *child)
{
	if (entry->child || (child && child->names))
		paths_changed(overlay);
	if (entry->child) {
		struct entry **at = &entry->child->names;

		while (*at != entry)
			at = &(*at)->next_name;
		*at = entry->next_name;
		if (!entry->child->directory && entry->child->names)
			entry->child->shard = entry->child->names->dir->shard;
		node_release(overlay, entry->dir);
	}
	entry->child = child;
	if (child) {
		entry->next_name = child->names;
		child->names = entry;
		if (!child->directory)
			child->shard = entry->dir->shard;
		node_hold(entry->dir);
	}
}

void node_set_origin(struct overlay *overlay, struct node *node, struct entry *origin)
{
	if (origin)
		node_hold(origin->dir);
	if (node->origin && node->origin != origin)
		paths_changed(overlay);
	if (node->origin)
		node_release(overlay, node->origin->dir);
	node->origin = origin;
}
