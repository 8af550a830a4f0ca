/* commits.h - the commits that a session has made, as git shows them. */
#pragma once

#include "git/transfer/deliver.h" /* for the plain types */
#include "session/api/changes/review.h"

struct commits_request {
	enum git_detail detail;
};

struct commits_result {
	struct review review;
	struct buffer text; /* raw bytes of the session's */
};

/* Fills a zeroed result, which is freed even after a failure. */
int api_commits(struct session *session, const struct commits_request *request,
		struct commits_result *result, struct error *err);
void commits_result_free(struct commits_result *result);
#define scoped_commits_result scoped(commits_result_free) struct commits_result
