/* call.h - talking to a daemon that may never answer. */
#pragma once

#include "session/client/client.h"

/* A daemon answers a greeting at once, unless it is still starting. */
#define GREETING_PATIENCE_S 5

/* Short pauses of a daemon, as under a tracer, are sat out. */
#define SUSPENDED_PATIENCE_S 3

/*
 * Connects, and gives the daemon's state. One that has answered stays until the connection ends.
 * -ECONNRESET if there is none.
 */
int call_greet(const struct session *session, int *ret_fd, struct session_state *ret_state,
	       struct error *err);

/* The state in a greeting's reply, or in the message with which a new daemon says it is ready. */
struct session_state call_parse_state(const struct fields *reply);

/* The failure to report for such a daemon. */
int call_fail_suspended(const struct session *session, pid_t pid, struct error *err);
