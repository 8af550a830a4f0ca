#include "session/api/store/stats.h"

#include <string.h>

#include "base/array.h"

static int ask_daemon(struct session *session, struct message *reply, struct error *err)
{
	if (session_is_running(session))
		return session_call(session, "stats", NULL, reply, err);

	error_format(err, ESRCH, "session '%s' is not running, so it has no counts", session->name);
	error_because(err, "no_stats");
	return error_result(err);
}

static uint64_t number_after(const struct fields *reply, struct field field, const char *name)
{
	return fields_next(reply, name, &field) ? strtoull(field.value, NULL, 10) : 0;
}

static int add_requests(struct stats_result *result, const struct fields *reply, struct field kind)
{
	if (array_reserve(result->requests, result->capacity, result->count + 1) < 0)
		return -ENOMEM;

	struct request_stats *added = &result->requests[result->count++];
	*added = (struct request_stats){
		.kind = strdup(kind.value),
		.count = number_after(reply, kind, "count"),
		.total_ns = number_after(reply, kind, "total-ns"),
		.median_ns = number_after(reply, kind, "median-ns"),
		.p99_ns = number_after(reply, kind, "tail-ns"),
		.max_ns = number_after(reply, kind, "max-ns"),
	};
	return added->kind ? 0 : -ENOMEM;
}

int api_stats(struct session *session, struct stats_result *result, struct error *err)
{
	scoped_message reply = { 0 };

	int r = session_attach(session, SESSION_READ, err);
	if (r < 0)
		return r;
	r = ask_daemon(session, &reply, err);
	session_detach(session);
	if (r < 0)
		return r;

	result->pid = fields_number(&reply.fields, "pid");
	result->lock_waits = fields_number(&reply.fields, "lock-waits");
	result->lock_total_ns = fields_number(&reply.fields, "lock-total-ns");
	result->lock_max_ns = fields_number(&reply.fields, "lock-max-ns");
	for (struct field kind = { 0 }; fields_next(&reply.fields, "kind", &kind);)
		if (number_after(&reply.fields, kind, "count") > 0 &&
		    add_requests(result, &reply.fields, kind) < 0)
			return error_no_memory(err);
	return 0;
}

void stats_result_free(struct stats_result *result)
{
	for (size_t i = 0; i < result->count; i++)
		free(result->requests[i].kind);
	free(result->requests);
}
