#include "session/daemon/snapshots.h"

#include <inttypes.h>

#include "overlay/overlay.h"
#include "overlay/store/history.h"

int history_rewind(struct daemon *daemon, const char *name, struct error *err)
{
	char before[SESSION_NAME_MAX + 1];
	struct store *store = daemon->store;
	uint64_t target;

	int r = store_get_snapshot(store, name, &target);
	if (r < 0)
		return store_fail(err, r, "find the snapshot");
	if (store_freeze(store, NULL, &daemon->before_restore) < 0)
		return error_no_memory(err);

	(void)snprintf(before, sizeof(before), RESTORE_SNAPSHOT_PREFIX "%" PRIu64,
		       daemon->before_restore);
	r = store_set_snapshot(store, before, daemon->before_restore, err);
	store_thaw(store, daemon->before_restore);
	return r < 0 ? r : store_rewind(store, target, err);
}

int history_start(struct daemon *daemon, struct error *err)
{
	uint64_t revision;

	if (store_freeze(daemon->store, NULL, &revision) < 0)
		return error_no_memory(err);
	store_promise_snapshot(daemon->store, revision, "");
	return 0;
}

/* An untouched layer may have presented files to write, and freezing it would sync those. */
int history_before_command(struct daemon *daemon, const char *line, struct error *err)
{
	uint64_t revision;

	if (!overlay_is_touched(daemon->overlay) && store_renew_promise(daemon->store, line))
		return 0;
	if (overlay_freeze(daemon->overlay, &revision, err) < 0)
		return error_wrap(err, "take a snapshot before a command");
	store_promise_snapshot(daemon->store, revision, line);
	return 0;
}

static int handle_restored(const struct daemon_call *call, maybe_unused struct error *err)
{
	fields_add_decimal(&call->reply->fields, "before", call->daemon->before_restore);
	return 0;
}

const struct daemon_service snapshots_service = {
	.without_sandbox = true,
	.requests = (const struct daemon_request[]){ { "restored", handle_restored }, { 0 } },
};
