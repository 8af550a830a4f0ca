/* launch.h - turning a new process into a session's daemon. */
#pragma once

#include "session/state/session.h"

struct daemon_launch {
	enum daemon_role role;

	/*
	 * For a draft (create.h), the policy that it was made with; otherwise NULL. The daemon
	 * publishes a draft, and deletes it again unless a command runs or it is told to stay up.
	 */
	struct policy *draft_policy;
	bool remove_at_end;

	/* If not NULL, the snapshot to go back to first. */
	const char *restore;
};

/* Takes the session with its lock, and tells `client_fd` its state, or why it failed. */
_Noreturn void daemon_become(struct session *session, const struct daemon_launch *launch,
			     int client_fd);

/* Has what the daemon prints go to the session's log. */
int launch_redirect_stdio(const struct session *session, struct error *err);

/*
 * The daemon outlasts the command line that started it, which must not seem to be running still.
 * Call this once nothing points into that.
 */
void launch_hide_arguments(void);
