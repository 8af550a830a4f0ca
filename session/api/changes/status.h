/* status.h - what a session has changed, and what a commit would meet. */
#pragma once

#include "session/api/changes/review.h"

struct status_request {
	struct selection_options selection; /* its paths, directory and choice */
};

/* The selected records of the review's list are the answer. */
struct status_result {
	struct review review;
	struct git_report git;
};

/* Fills a zeroed result, which borrows from both arguments and is freed even after a failure. */
int api_status(struct session *session, const struct status_request *request,
	       struct status_result *result, struct error *err);
void status_result_free(struct status_result *result);
#define scoped_status_result scoped(status_result_free) struct status_result
