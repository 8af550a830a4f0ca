#include "journal/commit/host/path_map.h"

#include <errno.h>
#include <string.h>

struct path_link {
	struct table_link link;
	const char *const *member;
};

static uint64_t hash_path(const char *path)
{
	return table_hash_bytes(path, strlen(path));
}

static const char *const *member_of(const struct table_link *link)
{
	return container_of(link, const struct path_link, link)->member;
}

static uint64_t hash_link(const struct table_link *link)
{
	return hash_path(*member_of(link));
}

int path_map_add(struct path_map *map, const char *const *member)
{
	if (path_map_find(map, *member))
		return 0;
	if (!map->table.chains && table_init(&map->table, hash_link) < 0)
		return -ENOMEM;

	struct path_link *added = malloc(sizeof(*added));
	if (!added)
		return -ENOMEM;
	added->member = member;
	table_add(&map->table, &added->link);
	return 0;
}

const char *const *path_map_find(const struct path_map *map, const char *path)
{
	if (!map->table.chains)
		return NULL;
	for (const struct table_link *link = table_chain(&map->table, hash_path(path)); link;
	     link = link->next)
		if (strcmp(*member_of(link), path) == 0)
			return member_of(link);
	return NULL;
}

static void free_link(struct table_link *link)
{
	free(container_of(link, struct path_link, link));
}

void path_map_free(struct path_map *map)
{
	table_free_all(&map->table, free_link);
}
