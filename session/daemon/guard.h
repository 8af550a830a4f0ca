/*
 * guard.h - a session's policy as it changes: through its daemon, or on disk when there is none.
 *
 * The guard is the daemon's service for the policy. It binds grants and sockets, presents the files
 * that the policy calls for, audits what the overlay reports, and keeps the requests of --ask.
 *
 * Invariants
 *   GD1  A change is stored before it takes effect, and one that fails changes nothing.
 *   GD2  Once a change has returned, nothing is written to the host that the new policy forbids.
 */
#pragma once

#include "policy/compose/edit.h"
#include "session/daemon/daemon.h"

/* ---- For commands ---- */

enum guard_force {
	GUARD_PATIENT, /* -EBUSY, naming them, while processes could write to a revoked directory */
	GUARD_FORCED,  /* end the session's commands then */
};

/* Attaches the session for the call. The caller audits the change. */
int session_edit_policy(struct session *session, const struct policy_edit *edit,
			enum guard_force force, struct error *err);

/* Shows the toolchains that this process's variables have come to lead into since `policy`. */
int session_follow_toolchains(struct session *session, const struct policy *policy,
			      struct error *err);

/* For fsck: the agents' answers, and the claims to transcripts. 1 for damage, 0 or -errno. */
int guard_check_answers(const struct session *session, bool removes);
int guard_check_claims(const struct session *session, bool mends);

/*
 * Further requests, for session_call():
 *   "binds"     replies with a "path" for each that is bound now
 *   "requests"  replies with an "id", "access", "target" and "since" (ns) for each that waits
 *   "answer"    takes an "id" and an "answer": "once", "session" or "deny"
 */

/* ---- For other services, which start after this one ---- */

extern const struct daemon_service guard_service;

/*
 * Waits for the user's answer about a connection to HOST:PORT, and gives up once `cancel_fd` is
 * readable. An approval for the session is in the policy by the time this returns.
 */
bool guard_ask_connect(struct daemon *daemon, const char *target, int cancel_fd);
