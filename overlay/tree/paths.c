#include <string.h>

#include "base/array.h"
#include "overlay/tree/tree.h"

/* The paths of one directory of each shard. They are void once `epoch` has moved on. */
struct path_cache {
	uint64_t epoch;
	struct cached_path {
		uint64_t dir_id, epoch;
		struct buffer path;
	} on_host[SHARD_COUNT], in_session[SHARD_COUNT];
};

int paths_open(struct overlay *overlay)
{
	overlay->path_cache = calloc(1, sizeof(*overlay->path_cache));
	return overlay->path_cache ? 0 : -ENOMEM;
}

void paths_close(struct overlay *overlay)
{
	for (size_t i = 0; overlay->path_cache && i < SHARD_COUNT; i++) {
		buffer_free(&overlay->path_cache->on_host[i].path);
		buffer_free(&overlay->path_cache->in_session[i].path);
	}
	free(overlay->path_cache);
}

void paths_changed(struct overlay *overlay)
{
	assert(tree_is_whole());
	overlay->path_cache->epoch++;
}

/* Never 0, which a new record has. */
static uint32_t short_epoch(const struct overlay *overlay)
{
	return (uint32_t)(overlay->path_cache->epoch % UINT32_MAX) + 1;
}

void paths_note_layered(struct overlay *overlay, const struct node *node)
{
	if (!node_is_host(node))
		node->record->layered_epoch = short_epoch(overlay);
}

bool paths_is_layered(const struct overlay *overlay, const struct node *node)
{
	return node->record && node->record->layered_epoch == short_epoch(overlay);
}

typedef const struct entry *step_fn(const struct node *node);

static const struct entry *origin_of(const struct node *node)
{
	return node->origin;
}

static const struct entry *name_of(const struct node *node)
{
	return node->names;
}

/* Measures on the way up, then fills from the end on a second way up. The root's is empty. */
static int build_path(const struct overlay *overlay, const struct node *node, step_fn *step,
		      struct buffer *path)
{
	size_t size = 0;

	for (const struct node *at = node; at != overlay->root; at = step(at)->dir) {
		if (!step(at))
			return -ESTALE;
		size += 1 + strlen(step(at)->name);
	}

	char *start = buffer_extend(path, size);
	if (!start)
		return -ENOMEM;
	for (const struct node *at = node; at != overlay->root; at = step(at)->dir) {
		size_t length = strlen(step(at)->name);

		size -= length + 1;
		start[size] = '/';
		mempcpy(start + size + 1, step(at)->name, length);
	}
	return 0;
}

/* It leaves room for a name, which most callers add. */
static int find_path(const struct overlay *overlay, const struct node *node, step_fn *step,
		     struct cached_path *cache, struct buffer *path)
{
	if (node == overlay->root)
		return buffer_add_string(path, "/");
	if (!step(node))
		return -ESTALE;

	const struct node *dir = node->directory ? node : step(node)->dir;
	struct cached_path *cached = &cache[dir->shard];

	assert(tree_covers(dir));
	if (cached->dir_id != dir->id || cached->epoch != overlay->path_cache->epoch) {
		cached->dir_id = 0;
		buffer_truncate(&cached->path, 0);

		int r = build_path(overlay, dir, step, &cached->path);
		if (r < 0)
			return r;
		cached->dir_id = dir->id;
		cached->epoch = overlay->path_cache->epoch;
	}

	if (array_reserve(path->data, path->capacity, cached->path.size + NAME_MAX + 2) < 0 ||
	    buffer_add(path, cached->path.data, cached->path.size) < 0)
		return -ENOMEM;
	if (dir == node)
		return 0;
	return buffer_add(path, "/", 1) ?: buffer_add_string(path, step(node)->name);
}

int node_host_path(const struct overlay *overlay, const struct node *node, struct buffer *path)
{
	return find_path(overlay, node, origin_of, overlay->path_cache->on_host, path);
}

int node_session_path(const struct overlay *overlay, const struct node *node, struct buffer *path)
{
	return find_path(overlay, node, name_of, overlay->path_cache->in_session, path);
}
