/*
 * client.h - choosing a session, reaching it and ending it, from outside.
 *
 * A session is reached through its daemon, or else by its lock, which keeps one from starting. A
 * daemon may be there while the session is not running: for a command that changes the layer, or
 * for a view. Whoever needs more than such a daemon can do makes it retire.
 *
 * Attaching waits its turn, and gives -ENOENT if the session was discarded meanwhile. Attachments
 * nest, but none for writing within one for reading. Every call gives up with -ETIMEDOUT on a
 * daemon that is suspended.
 */
#pragma once

#include "session/control/control.h"

/* ---- Choosing ---- */

/* Only a hint: what keeps a session from the others is that it cannot see the store. */
bool session_is_inside(void);
int session_require_outside(struct error *err);

/* The canonical `dir`; for NULL, the git top level above the current directory, or else that. */
int session_find_workspace(const char *dir, char **ret, struct error *err);

/* Leaves those that are running or have workspace changes, but for `other_than` unless NULL. */
void session_list_keep_pending(struct session_list *list, const struct session *other_than);

/* Whether it has no name of the user's, has been committed, and is neither running nor has more. */
bool session_is_spent(struct session *session);

/* Adds the names, as in "one, two and 3 more". Returns 0 or -ENOMEM. */
int session_list_describe(const struct session_list *list, struct buffer *text);

/*
 * The workspace's only session, or its only one that is running or has workspace changes. Any other
 * choice sets *ret_guessed. If none is or has, those that were committed give way to a later one.
 * Among several, SESSION_READ takes the latest; SESSION_WRITE refuses with -ENOTUNIQ and names
 * them. -ENOENT if there is none.
 */
int session_select(const char *workspace, enum session_access access, struct session **ret,
		   bool *ret_guessed, struct error *err);

/* ---- Reaching ---- */

/*
 * SESSION_READ connects to the daemon that has the layer, or shares the lock. SESSION_WRITE is for
 * the session's other files: it connects only to a running session, and else has the lock alone.
 */
int session_attach(struct session *session, enum session_access access, struct error *err);

/* As session_attach(), but -EBUSY or -ETIMEDOUT where that would go on waiting. */
int session_try_attach(struct session *session, enum session_access access, struct error *err);

/*
 * Connects to a daemon that has at least that role, starting one if need be. That forks: for
 * DAEMON_RUNS the process must have one thread.
 */
int session_attach_daemon(struct session *session, enum daemon_role role, struct error *err);

/* As session_attach_daemon(), but gives up as session_try_attach() does. */
int session_try_attach_daemon(struct session *session, enum daemon_role role, struct error *err);

/* Connects to a daemon that can run this process's commands, or else has the lock alone. */
int session_attach_to_run(struct session *session, struct error *err);

void session_detach(struct session *session);

/* Has `notify` called whenever attaching has waited long enough for a person to wonder. */
void session_on_long_wait(void (*notify)(const char *reason));

/* For an attached session: whether that is by a connection, and whether it was running then. */
static inline bool session_has_daemon(const struct session *session)
{
	return session->control_fd >= 0;
}

static inline bool session_is_running(const struct session *session)
{
	return session_has_daemon(session) && session->daemon.running;
}

/* Needs no attachment and never waits for the lock. -ETIMEDOUT if a daemon does not answer. */
int session_get_state(struct session *session, struct session_state *ret, struct error *err);

/*
 * Sends the request `name` to the daemon of an attached session and waits for the reply. The
 * handler's failure, with its cause, becomes this call's. `request` and `reply` may be NULL.
 */
int session_call(struct session *session, const char *name, struct message *request,
		 struct message *reply, struct error *err);

/* ---- Ending. None of these takes an attached session. ---- */

enum stop_manner {
	STOP_IN_ORDER, /* -ETIMEDOUT for a daemon that neither answers nor heeds SIGTERM */
	STOP_BY_FORCE, /* kills its processes at once, and the daemon if it is slow to end */
};

/* Ends the session's processes and its daemon, and returns once they are gone. Idempotent. */
int session_stop(struct session *session, enum stop_manner manner, bool *ret_was_running,
		 struct error *err);

/* Stops it in order, and leaves it attached by its lock for SESSION_WRITE. */
int session_stop_and_lock(struct session *session, struct error *err);

/* Stops the session and frees its name. It can be brought back for a day. */
int session_discard(struct session *session, struct error *err);

/* Stops the session and deletes it for good. It may be a discarded one. */
int session_purge(struct session *session, struct error *err);

/* Takes one from SESSIONS_DISCARDED. -EEXIST if another session has its name now. */
int session_undiscard(struct session *session, struct error *err);
