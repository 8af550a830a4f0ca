/* wait.h - the output and status of a detached command. */
#pragma once

#include "session/client/client.h"

/* Takes a file's bytes in order, in pieces that cut no character of UTF-8 in two. */
struct sink {
	int (*write)(void *context, const char *data, size_t size, struct error *err);
	void *context;
};

/* How many of these bytes a sink can take if more follow. */
size_t sink_whole_characters(const char *data, size_t size);

struct wait_result;

struct wait_request {
	unsigned number;     /* 0 for the latest */
	uint64_t timeout_ms; /* 0 for none */
	struct sink output; /* if it has a function: gets all the output so far before the return */
	bool follow;	    /* and gets it as it comes */

	/* Or NULL. Is called now and then while the command runs, with the sink's context. */
	void (*meanwhile)(void *context, const struct wait_result *so_far);
};

struct wait_result {
	unsigned number;
	bool ended; /* false if the time ran out first; the command goes on */
	int status;
	char *output_path;
	uint64_t log_mark; /* what the audit log has from there, and until then, is from its time */
	int64_t until_ns;
};

/* Fills a zeroed result, which is freed even after a failure. */
int api_wait(struct session *session, const struct wait_request *request,
	     struct wait_result *result, struct error *err);
void wait_result_free(struct wait_result *result);
#define scoped_wait_result scoped(wait_result_free) struct wait_result
