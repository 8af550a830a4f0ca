/*
 * session.h - finding sessions in the store, and reaching one with or without its daemon.
 *
 * A handle refers to one session for good: never to a successor of the same name. Opening one
 * takes no lock. layer.h reads and amends its layer, and control.h talks to its daemon.
 *
 * Threads: one at a time per handle.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/scope.h"

#define SESSION_NAME_MAX 64
#define SESSION_ID_LENGTH 16

struct policy;
struct settings;

enum session_access {
	SESSION_READ,
	SESSION_WRITE,
};

/* Callers only read the fields. */
struct session {
	char name[SESSION_NAME_MAX + 1];
	char id[SESSION_ID_LENGTH + 1];
	char *workspace;      /* canonical */
	bool named;	      /* by the user */
	int64_t created_ns;   /* these three by CLOCK_REALTIME */
	int64_t used_ns;      /* when a command last started */
	int64_t discarded_ns; /* 0 unless it came from SESSIONS_DISCARDED */

	/*
	 * The session's own directory, open for reading. Other modules keep their files here, under
	 * any name but those in files.h.
	 */
	int dir_fd;
	int home_fd; /* the store's directory, for what sessions share */

	/* While attached, one of these is open. */
	int control_fd, lock_fd;
	unsigned attachments;
	enum session_access access;
};

/* ---- Finding ---- */

/* The store's absolute path, whether or not it exists yet. The caller frees it. */
int session_home_path(char **ret, struct error *err);

/* Opens that directory, having checked its owner; gives -1 if it does not exist. */
int session_open_home(int *ret_fd, struct error *err);

/* The canonical `dir`; for NULL, the git top level above the current directory, or else that. */
int session_find_workspace(const char *dir, char **ret, struct error *err);

/* Refuses what cannot name a new session. */
int session_check_name(const char *name, struct error *err);

/* -ENOENT if no session has that name or id. */
int session_open(const char *name_or_id, struct session **ret, struct error *err);

/* Accepts NULL. */
void session_close(struct session *session);

static inline void session_close_at(struct session **session)
{
	session_close(*session);
}
#define scoped_session scoped(session_close_at) struct session

enum session_shelf {
	SESSIONS_LIVE,
	SESSIONS_DISCARDED,
};

struct session_list {
	struct session **items; /* the latest first; take one by leaving NULL in its place */
	size_t count, capacity;
	size_t unreadable; /* damaged or of a newer format, and left out */
};

/* Fills a zeroed list with the sessions of `workspace`, or of every workspace for NULL. */
int session_list(enum session_shelf shelf, const char *workspace, struct session_list *list,
		 struct error *err);
void session_list_free(struct session_list *list);
#define scoped_session_list scoped(session_list_free) struct session_list

/* Leaves those that are running or have workspace changes. */
void session_list_keep_pending(struct session_list *list);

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
 * Connects to the daemon, which then stays up; or, if there is none, takes the session's lock
 * (shared for SESSION_READ), so that none starts. Waits its turn. -ENOENT if the session was
 * discarded meanwhile. Calls nest, but SESSION_WRITE not within SESSION_READ.
 */
int session_attach(struct session *session, enum session_access access, struct error *err);
void session_detach(struct session *session);

/* As session_attach(), but -EBUSY or -ETIMEDOUT where that would go on waiting. */
int session_try_attach(struct session *session, enum session_access access, struct error *err);

/* As session_attach(), but -ETIMEDOUT for a daemon that does not answer. */
int session_attach_if_responsive(struct session *session, enum session_access access,
				 struct error *err);

/* Has `notify` called whenever session_attach() has waited long enough for a person to wonder. */
void session_on_long_wait(void (*notify)(const char *reason));

/* For an attached session. */
static inline bool session_has_daemon(const struct session *session)
{
	return session->control_fd >= 0;
}

struct session_state {
	bool running;	   /* it has a daemon, and the rest is that daemon's answer */
	bool started;	   /* by `start`: it stays up between commands */
	uint64_t commands; /* running now */
	uint64_t pid;
	char version[32];
};

/* Needs no attachment and never waits for the lock. -ETIMEDOUT if a daemon does not answer. */
int session_get_state(struct session *session, struct session_state *ret, struct error *err);

/* Opens the layer's directory for store_open(). Only for an attached session; see layer.h. */
int session_open_layer_dir(const struct session *session, int *ret_fd, struct error *err);

/* ---- The stored policy ---- */

int session_load_policy(const struct session *session, struct policy **ret, struct error *err);

/* Adds the settings alone, for which nothing on the host need be looked at. */
int session_load_settings(const struct session *session, struct settings *list, struct error *err);

/* Atomic and durable. For the daemon, or a process that holds the lock for SESSION_WRITE. */
int session_save_policy(const struct session *session, const struct policy *policy,
			struct error *err);

/* ---- Ending. None of these takes an attached session. ---- */

enum stop_manner {
	STOP_IN_ORDER, /* -ETIMEDOUT for a daemon that neither answers nor heeds SIGTERM */
	STOP_BY_FORCE, /* kills one that is slow to end, whatever it has yet to save */
};

/* Ends the session's processes and its daemon, and returns once they are gone. Idempotent. */
int session_stop(struct session *session, enum stop_manner manner, bool *ret_was_running,
		 struct error *err);

/* Stops the session and frees its name. It can be brought back for a day. */
int session_discard(struct session *session, struct error *err);

/* Stops the session and deletes it for good. It may be a discarded one. */
int session_purge(struct session *session, struct error *err);

/* Takes one from SESSIONS_DISCARDED. -EEXIST if another session has its name now. */
int session_undiscard(struct session *session, struct error *err);
