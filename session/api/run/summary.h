/* summary.h - a session's changes in one line, as at the end of a command. */
#pragma once

#include "session/api/changes/review.h"
#include "session/client/counts.h"

struct summary_request {
	bool is_shown; /* the user is about to decide on them */
};

struct summary_result {
	struct review review;
	struct buffer line;
	struct change_counts counts;
};

/*
 * Drops a session that has no changes, unless something keeps it (layer.h). Fills a zeroed result,
 * which is freed even after a failure. counts_recall() then has the line too.
 */
int api_summary(struct session *session, const struct summary_request *request,
		struct summary_result *result, struct error *err);
void summary_result_free(struct summary_result *result);
#define scoped_summary_result scoped(summary_result_free) struct summary_result
