#include "session/api/policy/log.h"

#include "policy/audit/reader.h"

struct log_reading {
	const struct session *session;
	const struct log_request *request;
	struct policy *policy; /* loaded at the first refusal: most commands have none */
	bool tried_policy;
};

static int visit_event(void *context, int64_t time_ns, const struct audit_event *event,
		       struct error *err)
{
	struct log_reading *reading = context;
	const struct log_request *request = reading->request;
	struct log_entry entry = { time_ns, event };
	struct remedy remedy = { 0 };

	if (event->kind != AUDIT_REFUSAL)
		return request->extent == LOG_ALL || event->kind == AUDIT_DENY
			       ? request->visit(request->context, &entry, err)
			       : 0;

	/* The log of a session whose policy is damaged can still be read. */
	if (!reading->tried_policy)
		(void)session_load_policy(reading->session, &reading->policy, &(struct error){ 0 });
	reading->tried_policy = true;
	entry.remedy = &remedy;

	int r = reading->policy && remedy_find(reading->policy, event, &remedy) < 0
			? error_no_memory(err)
			: request->visit(request->context, &entry, err);
	buffer_free(&remedy.target);
	return r;
}

int api_log(const struct session *session, const struct log_request *request, uint64_t *offset,
	    struct error *err)
{
	struct log_reading reading = { session, request };
	int r = audit_read(session->dir_fd, offset, visit_event, &reading, err);

	policy_free(reading.policy);
	return r;
}

uint64_t log_end(const struct session *session)
{
	return audit_end(session->dir_fd);
}
