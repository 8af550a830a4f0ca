/*
 * watchdog.h - a command's time limit, when the daemon that should enforce it does not answer.
 *
 * Once the time is up the watchdog's thread greets the daemon. If that fails, it cuts the command's
 * channel, which ends the command and the wait for it, and the session's connection.
 */
#pragma once

#include "base/stoppable.h"
#include "session/client/client.h"

struct watchdog {
	struct session *session;
	int64_t deadline_ns; /* by CLOCK_MONOTONIC */
	int channel_fd;
	struct stoppable thread;
	struct error failure;
};

/* Borrows the session and the channel. With a timeout of 0 it does nothing. */
int watchdog_start(struct watchdog *watchdog, struct session *session, uint64_t timeout_ms,
		   int channel_fd, struct error *err);

/* Fails if it had to act. */
int watchdog_stop(struct watchdog *watchdog, struct error *err);
