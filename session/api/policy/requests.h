/* requests.h - what waits under --ask, and answering it. */
#pragma once

#include "session/control/control.h"

/* Its strings belong to the result. */
struct waiting {
	uint64_t id;
	const char *access; /* "write" or "connect" */
	const char *target;
	int64_t since_ns;
	bool deletes;	     /* it would remove, replace or shorten what is there */
	uint64_t step;	     /* 0 if that has changed nothing yet */
	const char *command; /* that it is for, or "" */
};

struct requests_result {
	struct waiting *items;
	size_t count;
	const struct waiting *answered; /* by api_answer() */
	struct message reply;
};

enum answer {
	ANSWER_ONCE,
	ANSWER_SESSION,
	ANSWER_ALWAYS,
	ANSWER_DENY,
};

struct answer_request {
	const char *id; /* as it was typed */
	enum answer answer;
};

/* Both fill a zeroed result, which is freed even after a failure. */
int api_requests(struct session *session, struct requests_result *result, struct error *err);
int api_answer(struct session *session, const struct answer_request *request,
	       struct requests_result *result, struct error *err);

void requests_result_free(struct requests_result *result);
#define scoped_requests_result scoped(requests_result_free) struct requests_result

/* "once", "session", "always" or "deny". */
const char *answer_name(enum answer answer);
