#include "session/daemon/base.h"

#include <string.h>

#include "git/base/base.h"

static int prepare(struct daemon *daemon, void **ret_state, struct error *err)
{
	*ret_state = daemon->overlay;
	return git_base_start(daemon->overlay, daemon->session->dir_fd,
			      daemon->role == DAEMON_READS ? BASE_READ_ONLY : BASE_WRITABLE, err);
}

static int before_command(void *overlay, struct error *err)
{
	return git_base_catch_up(overlay, err);
}

static void rest(void *overlay)
{
	git_base_rest(overlay);
}

static int handle_freeze(const struct daemon_call *call, struct error *err)
{
	const struct fields *request = &call->request->fields;
	struct overlay *overlay = call->daemon->overlay;

	return git_base_freeze(overlay, fields_string(request, "commit"),
			       fields_string(request, "branch") ?: "", err)
		       ?: overlay_sync(overlay, err);
}

int base_add_substitutes(struct overlay *overlay, struct fields *reply, struct error *err)
{
	scoped_buffer pairs = { 0 };

	int r = git_base_list_substitutes(overlay, &pairs, err);
	if (r > 0)
		fields_add_bytes(reply, "substitutes", pairs.data, pairs.size);
	return r < 0 ? r : 0;
}

static void add_paths(struct fields *reply, const char *key, const struct string_list *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		fields_add_string(reply, key, paths->items[i]);
}

/* Each tree has one of each of its fields. */
static int read_trees(const struct fields *request, struct buffer *trees)
{
	for (struct field field = { 0 }; fields_next(request, "tree", &field);) {
		struct tree_sync tree = { field.value };
		struct field stamp = field, directory = field, removed = field;

		if (!fields_next(request, "stamp", &stamp) ||
		    !fields_next(request, "directory", &directory) ||
		    !fields_next(request, "removed", &removed))
			return -EPROTO;
		tree.only_files = stamp.size != sizeof(tree.stamp);
		if (!tree.only_files)
			memcpy(&tree.stamp, stamp.value, stamp.size);
		tree.directory = directory.value;
		tree.removed = removed.value;
		if (buffer_add(trees, &tree, sizeof(tree)) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int handle_sync(const struct daemon_call *call, struct error *err)
{
	const struct fields *request = &call->request->fields;
	struct fields *reply = &call->reply->fields;
	scoped_base_merges merges = { 0 };
	scoped_buffer trees = { 0 };

	int r = read_trees(request, &trees);
	if (r < 0)
		return error_set(err, r, "read the request to sync: %m");

	const struct base_sync sync = {
		.trees = (const void *)trees.data,
		.count = trees.size / sizeof(struct tree_sync),
		.revision = fields_number(request, "revision"),
		.with_markers = fields_number(request, "markers"),
		.is_rehearsal = fields_number(request, "rehearsal"),
		.is_running = fields_number(request, "running"),
	};
	if (git_base_sync(call->daemon->overlay, &sync, &merges, err) < 0)
		return error_result(err);
	add_paths(reply, "merged", &merges.merged);
	add_paths(reply, "marked", &merges.marked);
	add_paths(reply, "unmerged", &merges.unmerged);
	add_paths(reply, "conflict", &merges.conflicts);
	return sync.is_rehearsal ? base_add_substitutes(call->daemon->overlay, reply, err)
				 : overlay_sync(call->daemon->overlay, err);
}

const struct daemon_service base_service = {
	.without_sandbox = true,
	.prepare = prepare,
	.before_command = before_command,
	.rest = rest,
	.requests = (const struct daemon_request[]){ { "freeze-base", handle_freeze },
						     { "sync-base", handle_sync },
						     { 0 } },
};
