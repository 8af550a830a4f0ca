/* run.h - running a command in a session that has been entered. */
#pragma once

#include "base/string_list.h"
#include "sandbox/stdio/command.h"
#include "session/api/run/enter.h"

enum run_limit {
	LIMIT_TIMEOUT,
	LIMIT_MEMORY,
	LIMIT_PIDS,
	LIMIT_DISK,
	LIMIT_CPUS,
	LIMIT_COUNT,
};

/* The limit's setting. */
const char *run_limit_name(enum run_limit limit);

struct run_request {
	char *const *argv;
	const char *directory; /* absolute */
	bool detach;	       /* return once it has been executed, and keep its output in a file */
	struct command_news *news; /* or NULL */
	const char *title;	   /* listed in place of the arguments, or NULL */
};

struct run_result {
	struct command_result command;
	bool hit[LIMIT_COUNT];

	bool finished;	/* the daemon saw it end, and said the following */
	bool stopped;	/* the session was stopped under it */
	bool last;	/* no process is left in the session */
	bool untouched; /* the session is new and was not written to: if unnamed, it goes */
	struct string_list left; /* the names of processes that were ended along with it */

	unsigned number; /* these two for a detached command */
	char *output_path;
};

/*
 * Runs the command on this process's stdio, and returns once all that it wrote is durable. With no
 * session, in `off` mode, the command replaces this process. Fills a zeroed result as far as things
 * got, on failure too. The process must have one thread.
 */
int api_run(struct enter_result *entered, const struct run_request *request,
	    struct run_result *result, struct error *err);

void run_result_free(struct run_result *result);
#define scoped_run_result scoped(run_result_free) struct run_result
