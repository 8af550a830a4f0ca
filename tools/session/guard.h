/*
 * guard.h - a session's policy as it changes: through its daemon, or on disk when there is none.
 *
 * The guard is the daemon's service for the policy. It binds grants and sockets, presents the files
 * that the policy calls for, audits what the overlay reports, and keeps the requests of --ask.
 *
 * Invariants
 *   G1  A change is stored before it takes effect, and one that fails changes nothing.
 *   G2  Once a change has returned, nothing is written to the host that the new policy forbids.
 */
#pragma once

#include "policy/edit.h"
#include "tools/session/daemon.h"

/* ---- For commands ---- */

enum guard_force {
	GUARD_PATIENT, /* -EBUSY, naming them, while processes could write to a revoked directory */
	GUARD_FORCED,  /* end the session's commands then */
};

/* Attaches the session for the call. The caller audits the change. */
int session_edit_policy(struct session *session, const struct policy_edit *edit,
			enum guard_force force, struct error *err);

/* ---- For other services, which start after this one ---- */

extern const struct daemon_service guard_service;

/* Has `changed` called after each change, before the user hears of it. NULL ends that. */
void guard_listen(struct daemon *daemon, void (*changed)(void *context), void *context);

/*
 * Asks the user about a connection to HOST:PORT, without waiting. `answer` is called once, from any
 * thread and perhaps before this returns; it must not block or call the guard.
 */
void guard_ask_connect(struct daemon *daemon, const char *target,
		       void (*answer)(void *context, bool approved), void *context);

/* Denies every request that waits, and all later ones. No answer comes after it has returned. */
void guard_stop_asking(struct daemon *daemon);
