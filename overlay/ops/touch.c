#include "overlay/ops/touch.h"

#include <string.h>

#include "overlay/host/follow.h"
#include "overlay/tree/record.h"
#include "overlay/tree/stat.h"

struct own_file {
	struct node *node;
	int64_t mtime_ns;
};

/* Leaves `at` with no node if the session has no such path. */
static int resolve(struct hold *at, const char *path)
{
	scoped_free char *copy = strdup(path);
	char *rest = NULL;

	if (!copy)
		return -ENOMEM;
	for (char *name = strtok_r(copy, "/", &rest); name && at->node;
	     name = strtok_r(NULL, "/", &rest)) {
		struct node *child = NULL;

		if (at->node->directory && follow_child(at->overlay, at->node, name, &child) < 0)
			child = NULL;
		node_release(at->overlay, at->node);
		at->node = node_hold(child);
	}
	return 0;
}

/* A file that only the session has counts if the host may have built without it. */
static bool differs_from_host(const struct node *node, const struct stat *own, const char *path,
			      int64_t host_ns)
{
	struct stat host;

	if (lstat(path, &host) < 0)
		return timespec_to_ns(own->st_ctim) <= host_ns;
	return !node_follows_host(node) || node->seen.version.ino != host.st_ino;
}

static int add_if_own(struct node_list *held, const struct touch_request *request, size_t index,
		      struct own_file *files)
{
	scoped_hold(at, held->overlay, held->overlay->root);
	const bool is_linked = index >= request->paths.count;
	const char *path = is_linked ? request->linked.items[index - request->paths.count]
				     : request->paths.items[index];
	struct stat own;

	int r = resolve(&at, path);
	if (r < 0 || !at.node || node_has(at.node, NODE_BUILT))
		return r;
	node_stat(held->overlay, at.node, &own);
	if (!S_ISREG(own.st_mode) ||
	    !(is_linked || differs_from_host(at.node, &own, path, request->limit_ns)))
		return 0;
	files[held->count] = (struct own_file){ at.node, timespec_to_ns(own.st_mtim) };
	return node_list_add(held, at.node);
}

static int oldest_first(const void *a, const void *b)
{
	const struct own_file *x = a, *y = b;

	return (x->mtime_ns > y->mtime_ns) - (x->mtime_ns < y->mtime_ns);
}

static size_t count_paths(const struct touch_request *request)
{
	return request->paths.count + request->linked.count;
}

/* Fills `files`, and gives their number. */
static ssize_t touch_own(struct overlay *overlay, const struct touch_request *request,
			 struct own_file *files)
{
	scoped_tree(overlay);
	scoped_node_list(held, overlay);

	for (size_t i = 0; i < count_paths(request); i++) {
		int r = add_if_own(&held, request, i, files);
		if (r < 0)
			return r;
	}
	qsort(files, held.count, sizeof(*files), oldest_first);
	if (held.count == 0 || files[0].mtime_ns > request->limit_ns)
		return 0;

	overlay->touches++;
	for (size_t i = 0; i < held.count; i++) {
		int r = record_node(overlay, files[i].node);
		if (r < 0)
			return r;
		record_touch_content(overlay, files[i].node);
		if (i > 0 && files[i].mtime_ns == files[i - 1].mtime_ns)
			files[i].node->record->mtime_ns = files[i - 1].node->record->mtime_ns;
	}
	return (ssize_t)held.count;
}

int overlay_touch_own(struct overlay *overlay, const struct touch_request *request,
		      touch_listener *touched, void *context)
{
	scoped_free struct own_file *files = calloc(count_paths(request) + 1, sizeof(*files));
	const ssize_t count = files ? touch_own(overlay, request, files) : -ENOMEM;

	for (ssize_t i = 0; i < count; i++)
		touched(context, files[i].node);
	return count < 0 ? (int)count : 0;
}

bool overlay_has_workspace_rows(struct overlay *overlay)
{
	scoped_tree(overlay);
	scoped_hold(at, overlay, overlay->root);

	return resolve(&at, overlay->config.workspace) < 0 || (at.node && at.node->record);
}

const struct overlay_config *overlay_config_of(const struct overlay *overlay)
{
	return &overlay->config;
}
