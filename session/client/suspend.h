/*
 * suspend.h - taking an idle session's daemon down for a moment.
 *
 * The overlay and the kernel both cache the layer without expiry, so work that replaces all of it
 * is done with neither there.
 */
#pragma once

#include "session/client/client.h"

/* What the daemon had been told. Start with a zeroed one. */
struct suspension {
	bool started, remove_at_end;
};

/* Attaches the session by its lock, for SESSION_WRITE. -EBUSY if a process runs in it. */
int session_suspend(struct session *session, struct suspension *suspension, struct error *err);

/* Detaches it, with a daemon again if it was started. Call it after a failure too. */
int session_resume(struct session *session, const struct suspension *suspension, struct error *err);
