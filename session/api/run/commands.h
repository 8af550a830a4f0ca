/*
 * commands.h - the commands that run in a session, and ending them.
 *
 * A detached command has the number that it was given. Any other has the id of the process that
 * waits for it.
 */
#pragma once

#include "session/client/client.h"

struct ps_command {
	unsigned number;
	bool detached;
	int64_t started_ns; /* by CLOCK_REALTIME */
	const char *line;   /* with secrets masked */
};

struct ps_result {
	struct ps_command *items; /* the oldest first */
	size_t count, capacity;
	struct message reply; /* has their strings */
};

/* Fills a zeroed result, which is freed even after a failure. */
int api_ps(struct session *session, struct ps_result *result, struct error *err);
void ps_result_free(struct ps_result *result);
#define scoped_ps_result scoped(ps_result_free) struct ps_result

struct kill_request {
	unsigned number;
	bool force; /* with no time to heed SIGTERM */
};

struct kill_result {
	bool was_running;
};

/*
 * Ends a command with all that it started, and returns once they are gone. A detached command that
 * has ended is no failure.
 */
int api_kill(struct session *session, const struct kill_request *request,
	     struct kill_result *result, struct error *err);

struct stop_request {
	enum stop_manner manner;
};

/* Ends all of the session's processes in the same way, and its daemon. */
int api_stop(struct session *session, const struct stop_request *request,
	     struct kill_result *result, struct error *err);

/* Has the daemons end that only wait for a new session. */
void api_stop_spares(void);
