/* log.h - a session's audit log, with the way on from each refusal. */
#pragma once

#include "session/api/policy/remedy.h"
#include "session/state/session.h"

struct log_entry {
	int64_t time_ns;
	const struct audit_event *event; /* none of its strings is NULL */
	const struct remedy *remedy; /* of a refusal, under the policy as it is now; else NULL */
};

enum log_extent {
	LOG_ALL,
	LOG_DENIED, /* refusals, and requests that were denied */
};

struct log_request {
	enum log_extent extent;

	/* A negative result, with `err` filled, ends the reading. */
	int (*visit)(void *context, const struct log_entry *entry, struct error *err);
	void *context;
};

/* Visits the events from *offset on, which starts as 0 or log_end(), and moves that past them. */
int api_log(const struct session *session, const struct log_request *request, uint64_t *offset,
	    struct error *err);

uint64_t log_end(const struct session *session);
