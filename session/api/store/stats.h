/* stats.h - the filesystem requests that a running session has made, and their times. */
#pragma once

#include "session/client/client.h"

struct request_stats {
	char *kind;
	uint64_t count;
	uint64_t total_ns, median_ns, p99_ns, max_ns;
};

struct stats_result {
	uint64_t pid; /* of the daemon */
	struct request_stats *requests;
	size_t count, capacity;
	uint64_t lock_waits, lock_total_ns, lock_max_ns; /* of requests, for the tree */
};

/*
 * Fails with the cause "no_stats" unless the session is running. Fills a zeroed result, which is
 * freed even after a failure.
 */
int api_stats(struct session *session, struct stats_result *result, struct error *err);
void stats_result_free(struct stats_result *result);
#define scoped_stats_result scoped(stats_result_free) struct stats_result
