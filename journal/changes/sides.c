/* The two sides of a record: what the rows say of each, and how they differ. */
#include <string.h>

#include "base/path.h"
#include "journal/changes/content.h"
#include "journal/changes/loading.h"
#include "journal/changes/unseen_acl.h"
#include "overlay/store/body.h"

/* No chain of origins is this long unless it is a loop. */
#define ORIGIN_BYTES_MAX ((size_t)16 << 20)

/* A row that another names must exist (R1). */
static int read_node(const struct change_list *list, uint64_t id, struct node_row *ret)
{
	int r = store_get_node(list->source.store, list->source.revision, id, ret);

	return r == -ENOENT ? -EBADMSG : r;
}

static void reverse_bytes(char *bytes, size_t size)
{
	for (size_t i = 0; i < size / 2; i++) {
		char swapped = bytes[i];

		bytes[i] = bytes[size - 1 - i];
		bytes[size - 1 - i] = swapped;
	}
}

/* Follows the chain of origins (R2). It leads upwards, so the path is written backwards. */
static int find_origin(struct change_list *list, const struct node_row *start, const char **ret)
{
	scoped_buffer path = { 0 };
	struct node_row node = *start;

	while (node.id != ROOT_NODE_ID) {
		size_t length = strlen(node.origin_name);

		if (path.size > ORIGIN_BYTES_MAX || !(node.flags & NODE_HOST) ||
		    !path_is_name(node.origin_name))
			return -EBADMSG;
		if (path_append(&path, node.origin_name) < 0)
			return -ENOMEM;
		reverse_bytes(path.data + path.size - length, length);

		int r = read_node(list, node.origin_dir, &node);
		if (r < 0)
			return r;
	}
	if (path.size == 0)
		return -EBADMSG;
	reverse_bytes(path.data, path.size);
	return loading_keep_path(list, "/", path.data, ret);
}

static void fill_from_base(struct change_side *side, const struct node_row *node)
{
	side->revision = node->revision;
	side->flags = node->flags;
	side->names = node->names;
	side->base = node->base;
	side->mode = node->base.mode;
	side->uid = node->base.uid;
	side->gid = node->base.gid;
	side->size = node->base.size;
	side->mtime_ns = node->base.mtime_ns;
}

static void fill_before(struct change *change, const struct node_row *node)
{
	struct change_side *side =
		(struct change_side *)change->before; /* its own, as it has a node */

	fill_from_base(side, node);
	side->origin = change->host_path;
	side->stored = node->flags & NODE_BASE_KEPT;
	side->body = side->stored ? node->base_body : 0;
	side->xattrs_stored = node->flags & NODE_OWNS_XATTRS;
	side->xattrs = side->xattrs_stored ? node->base_xattrs : 0;
}

static bool owns(const struct node_row *node, enum node_flag part)
{
	return !(node->flags & NODE_HOST) || (node->flags & part);
}

static int measure_body(const struct change_list *list, struct change_side *side)
{
	scoped_body *body = NULL;
	int r = body_open(list->source.store, side->body, &body);

	if (r < 0)
		return r;
	side->size = body_size(body);
	return 0;
}

static int fill_after(struct change_list *list, struct change *change, const struct node_row *node)
{
	struct change_side *side = &change->after;

	fill_from_base(side, node);
	if (owns(node, NODE_OWNS_MODE))
		side->mode = node->mode;
	if (owns(node, NODE_OWNS_OWNER)) {
		side->uid = node->uid;
		side->gid = node->gid;
	}
	if (owns(node, NODE_OWNS_TIMES))
		side->mtime_ns = node->mtime_ns;
	side->xattrs_stored = owns(node, NODE_OWNS_XATTRS);
	side->xattrs = side->xattrs_stored ? node->xattrs : 0;
	side->stored = owns(node, NODE_OWNS_CONTENT);
	side->body = side->stored ? node->body : 0;

	int r = side->stored ? measure_body(list, side) : 0;
	if (r < 0 || !(node->flags & NODE_HOST))
		return r;
	if (side->node != change->before->node)
		return find_origin(list, node, &side->origin);
	side->origin = change->host_path;
	return 0;
}

int loading_read_sides(struct change_list *list, struct change *change)
{
	struct node_row node = { 0 };

	if (change->before->node) {
		int r = read_node(list, change->before->node, &node);
		if (r < 0)
			return r;
		fill_before(change, &node);
	}
	if (!change->after.node)
		return 0;

	int r = change->after.node == node.id ? 0 : read_node(list, change->after.node, &node);
	return r < 0 ? r : fill_after(list, change, &node);
}

/* What the host no longer has, or will not let the user read, cannot be shown to be the same. */
static int difference_unless(int equal, enum change_difference difference)
{
	if (equal == -ESTALE || equal == -EACCES || equal == -EPERM)
		return (int)difference;
	return equal < 0 ? equal : equal ? 0 : (int)difference;
}

static int compare_content(const struct change_list *list, const struct change *change)
{
	const struct change_side *before = change->before, *after = &change->after;

	if (!S_ISREG(after->mode) && !S_ISLNK(after->mode))
		return 0;
	if (list->source.since ? !before->stored && !after->stored &&
					 strcmp(before->origin, after->origin) == 0
			       : before->node == after->node && !after->stored)
		return 0;
	return difference_unless(content_equal(list, before, after), DIFFERS_CONTENT);
}

static int xattrs_equal(const struct change_list *list, const struct change *change)
{
	scoped_buffer before = { 0 };
	scoped_buffer after = { 0 };

	if (change->before->node == change->after.node &&
	    change->before->xattrs == change->after.xattrs)
		return 1;

	int r = content_read_xattrs(list, &change->after, &after);
	if (r < 0)
		return r;
	r = content_read_xattrs(list, change->before, &before);
	if (r == -ESTALE || r == -EACCES) /* most files have none */
		return after.size == 0;
	if (r == 0)
		r = acl_restore_unseen(&after, &before);
	return r < 0 ? r : buffer_equal(&before, &after);
}

static unsigned compare_inodes(const struct change_side *before, const struct change_side *after)
{
	unsigned differs = 0;

	if (!S_ISLNK(after->mode) && before->mode != after->mode)
		differs |= DIFFERS_MODE;
	if ((after->flags & NODE_OWNS_OWNER) &&
	    (before->uid != after->uid || before->gid != after->gid))
		differs |= DIFFERS_OWNER;
	if (before->node != after->node && after->names > 1)
		differs |= DIFFERS_LINKS;
	return differs;
}

static int compare_sides(const struct change_list *list, struct change *change)
{
	int content = compare_content(list, change);
	if (content < 0)
		return content;

	if (list->source.since) {
		change->differs = (compare_inodes(change->before, &change->after) & DIFFERS_MODE) |
				  (unsigned)content;
		return 0;
	}

	int xattrs = difference_unless(xattrs_equal(list, change), DIFFERS_XATTRS);
	if (xattrs < 0)
		return xattrs;

	change->differs = compare_inodes(change->before, &change->after) | (unsigned)content |
			  (unsigned)xattrs;
	return 0;
}

int loading_classify(const struct change_list *list, struct change *change)
{
	uint32_t before = change->before->mode & S_IFMT, after = change->after.mode & S_IFMT;

	if (before != after) {
		change->kind = !before ? CHANGE_ADDED : !after ? CHANGE_DELETED : CHANGE_TYPE;
		return 0;
	}

	int r = compare_sides(list, change);
	if (r < 0)
		return r;
	if (change->from)
		change->kind = CHANGE_RENAMED;
	else if (change->differs & DIFFERS_CONTENT)
		change->kind = CHANGE_MODIFIED;
	else
		change->kind = change->differs ? CHANGE_METADATA : CHANGE_NONE;
	return 0;
}
