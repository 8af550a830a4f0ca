#include "journal/commit/host/path_map.h"

#include <search.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int path_map_add(struct path_map *map, const char *const *member)
{
	return tsearch((const void *)member, &map->root, compare) ? 0 : -ENOMEM;
}

const char *const *path_map_find(const struct path_map *map, const char *path)
{
	const char *const **found = tfind((const void *)&path, &map->root, compare);

	return found ? *found : NULL;
}

static void keep(void *object maybe_unused)
{
}

void path_map_free(struct path_map *map)
{
	tdestroy(map->root, keep);
	map->root = NULL;
}
