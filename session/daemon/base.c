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

static void add_paths(struct fields *reply, const char *key, const struct string_list *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		fields_add_string(reply, key, paths->items[i]);
}

static int read_sync(const struct fields *request, struct base_sync *sync)
{
	struct field stamp = { 0 }, removed = { 0 };

	sync->revision = fields_number(request, "revision");
	sync->directory = fields_string(request, "directory");
	sync->with_markers = fields_number(request, "markers");
	sync->is_running = fields_number(request, "running");
	if (fields_next(request, "stamp", &stamp) && stamp.size == sizeof(sync->stamp))
		memcpy(&sync->stamp, stamp.value, stamp.size);
	while (fields_next(request, "removed", &removed))
		if (!string_list_add(&sync->removed, removed.value))
			return -ENOMEM;
	return 0;
}

static int handle_sync(const struct daemon_call *call, struct error *err)
{
	struct fields *reply = &call->reply->fields;
	scoped_base_merges merges = { 0 };
	struct base_sync sync = { 0 };

	int r = read_sync(&call->request->fields, &sync) < 0
			? error_no_memory(err)
			: git_base_sync(call->daemon->overlay, &sync, &merges, err);
	string_list_free(&sync.removed);
	add_paths(reply, "merged", &merges.merged);
	add_paths(reply, "marked", &merges.marked);
	add_paths(reply, "conflict", &merges.conflicts);
	return r ?: overlay_sync(call->daemon->overlay, err);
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
