/* launch.h - starting a session's daemon. */
#pragma once

#include "session/client/client.h"
#include "session/daemon/launch.h"

/*
 * Forks the daemon of a session whose lock the caller holds, and returns once it is ready, with a
 * connection in place of the lock. After a failure the caller has neither, and a draft is gone:
 * -EEXIST if its name was taken. For DAEMON_RUNS the process must have one thread.
 */
int session_launch(struct session *session, const struct daemon_launch *launch, struct error *err);
