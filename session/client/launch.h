/* launch.h - starting a session's daemon. */
#pragma once

#include "session/state/session.h"

struct launch {
	/*
	 * For a draft (create.h), the policy that it was made with; otherwise NULL. The daemon
	 * publishes a draft, and deletes it again unless a command runs or it is told to stay up.
	 */
	struct policy *draft_policy;
	bool remove_at_end;
};

/*
 * Forks the daemon of a session whose lock the caller holds for SESSION_WRITE, and returns once it
 * is ready, with the session attached to it. After a failure the session is not attached, and a
 * draft is gone: -EEXIST if its name was taken. The process must have one thread.
 */
int session_launch(struct session *session, const struct launch *launch, struct error *err);
