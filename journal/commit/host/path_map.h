/*
 * path_map.h - finding objects by a path. A zeroed struct is an empty map.
 *
 * An object is entered by the address of the member that points at its path, and container_of()
 * leads back.
 */
#pragma once

#include <stdbool.h>

#include "base/scope.h"
#include "base/table.h"

struct path_map {
	struct table table;
};

/* 0 or -ENOMEM. Where the path is there already, the earlier object stays. */
int path_map_add(struct path_map *map, const char *const *member);

/* The member that was entered, or NULL. */
const char *const *path_map_find(const struct path_map *map, const char *path);

#define path_map_get(map, path, type, member)                               \
	({                                                                  \
		const char *const *found_ = path_map_find(map, path);       \
		found_ ? container_of(found_, type, member) : (type *)NULL; \
	})

/* Frees the map, not the objects. */
void path_map_free(struct path_map *map);
#define scoped_path_map scoped(path_map_free) struct path_map
