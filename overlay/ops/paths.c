#include "overlay/ops/paths.h"

#include "base/path.h"
#include "overlay/tree/tree.h"

int overlay_session_path(struct overlay *overlay, const struct node *node, const char *name,
			 struct buffer *path, bool *ret_taken)
{
	scoped_shard(overlay, node);
	const struct entry *entry = name ? entry_find(overlay, node, name) : NULL;

	*ret_taken = !name || (entry && entry->child);

	int r = node_session_path(overlay, node, path);
	return r < 0 || !name ? r : path_append(path, name);
}
