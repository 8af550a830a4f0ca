#include "session/daemon/stats.h"

#include "fs/fs.h"

static int handle_stats(const struct daemon_call *call, maybe_unused struct error *err)
{
	struct fields *reply = &call->reply->fields;
	const struct lock_waits waits = overlay_lock_waits(call->daemon->overlay);
	struct fs_requests requests;

	fields_add_decimal(reply, "pid", (uint64_t)getpid());
	fields_add_decimal(reply, "lock-waits", waits.count);
	fields_add_decimal(reply, "lock-total-ns", waits.total_ns);
	fields_add_decimal(reply, "lock-max-ns", waits.max_ns);
	for (size_t position = 0; fs_next_requests(call->daemon->fs, &position, &requests);) {
		fields_add_string(reply, "kind", requests.kind);
		fields_add_decimal(reply, "count", requests.count);
		fields_add_decimal(reply, "total-ns", requests.total_ns);
		fields_add_decimal(reply, "median-ns", requests.median_ns);
		fields_add_decimal(reply, "tail-ns", requests.p99_ns);
		fields_add_decimal(reply, "max-ns", requests.max_ns);
	}
	return 0;
}

const struct daemon_service stats_service = {
	.requests = (const struct daemon_request[]){ { "stats", handle_stats }, { 0 } },
};
