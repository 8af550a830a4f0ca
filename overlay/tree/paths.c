#include <string.h>

#include "overlay/tree/tree.h"

typedef const struct entry *step_fn(const struct node *node);

static const struct entry *origin_of(const struct node *node)
{
	return node->origin;
}

static const struct entry *name_of(const struct node *node)
{
	return node->names;
}

/* Measures on the way up, then fills from the end on a second way up. */
static int build_path(const struct overlay *overlay, const struct node *node, step_fn *step,
		      struct buffer *path)
{
	size_t size = 0;

	if (node == overlay->root)
		return buffer_add_string(path, "/");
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

int node_host_path(const struct overlay *overlay, const struct node *node, struct buffer *path)
{
	return build_path(overlay, node, origin_of, path);
}

int node_session_path(const struct overlay *overlay, const struct node *node, struct buffer *path)
{
	return build_path(overlay, node, name_of, path);
}
