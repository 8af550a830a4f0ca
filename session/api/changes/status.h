/* status.h - what a session has changed, and what a commit would meet. */
#pragma once

#include "session/api/changes/review.h"

struct status_request {
	struct selection_options selection; /* its paths, directory and choice */
	bool find_seen;
	bool share_ignored; /* for status_may_share() */
};

/* The selected records of the review's list are the answer. */
struct status_result {
	struct review review;
	struct git_report git;
	struct selection *shareable;
	bool *seen; /* by index: it is as it was last shown. NULL if not asked, or nothing was */
};

/* Fills a zeroed result, which borrows from both arguments and is freed even after a failure. */
int api_status(struct session *session, const struct status_request *request,
	       struct status_result *result, struct error *err);
void status_result_free(struct status_result *result);
#define scoped_status_result scoped(status_result_free) struct status_result

/* Whether a change's contents may go into a report, which is passed around. */
bool status_may_share(const struct status_result *result, const struct change *change);

struct poll_request {
	const char *known; /* a mark at which nothing needs comparing */
	uint64_t expected; /* one that was shown, or 0 */
};

struct poll_result {
	char mark[32]; /* another one whenever the layer may have changed */
	bool running;
	bool compared;
	bool differs; /* from `expected`, in more than what was committed or discarded since */
	size_t count;
};

/*
 * Whether the session has moved on. It records nothing. It never freezes a layer under running
 * commands, so while there are any it does not compare, and takes any write for a difference.
 */
int api_poll(struct session *session, const struct poll_request *request,
	     struct poll_result *result, struct error *err);
