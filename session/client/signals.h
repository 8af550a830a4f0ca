/* signals.h - reaching a daemon that the control protocol does not. */
#pragma once

#include "session/state/session.h"

/* Lets a suspended daemon go on. Returns false if the session certainly has none. */
bool daemon_wake(const struct session *session);

/*
 * Ends the daemon by SIGTERM, which every version takes for `stop`, and returns once it is gone.
 * If it is not in time, STOP_BY_FORCE kills it, and STOP_IN_ORDER gives -ETIMEDOUT.
 */
int daemon_terminate(const struct session *session, enum stop_manner manner, struct error *err);
