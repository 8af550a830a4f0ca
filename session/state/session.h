/*
 * session.h - finding sessions in the store.
 *
 * A handle refers to one session for good: never to a successor of the same name. Opening one
 * takes no lock. client/client.h reaches it, and client/layer.h reads and amends its layer.
 *
 * Threads: one at a time per handle.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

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

/* Each can do what those before it can. */
enum daemon_role {
	DAEMON_READS,  /* answers views, beside other readers of the layer */
	DAEMON_WRITES, /* has the layer to itself, and changes it when asked */
	DAEMON_RUNS,   /* has a sandbox too */
};

/* What a daemon says of itself. It is all 0 for a session that has none. */
struct session_state {
	bool running;	   /* it has commands, or was started. A daemon alone does not count */
	bool started;	   /* its processes stay between commands */
	uint64_t commands; /* running now */
	uint64_t touches;  /* how often it has set out to change the layer */
	enum daemon_role role;
	pid_t pid;
	char version[32];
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
	struct session_state daemon; /* as it was on connecting */
};

/* ---- Finding ---- */

/* The store's absolute path, whether or not it exists yet. The caller frees it. */
int session_home_path(char **ret, struct error *err);

/* Opens that directory, having checked its owner; gives -1 if it does not exist. */
int session_open_home(int *ret_fd, struct error *err);

/* Refuses what cannot name a new session. */
int session_check_name(const char *name, struct error *err);

/* -ENOENT if no session has that name or id. */
int session_open(const char *name_or_id, struct session **ret, struct error *err);

/* Whether that is its name or its id, or NULL. */
bool session_matches(const struct session *session, const char *name_or_id);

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

/* Opens the layer's directory for store_open(). Only for an attached session; see layer.h. */
int session_open_layer_dir(const struct session *session, int *ret_fd, struct error *err);

/* ---- The stored policy ---- */

int session_load_policy(const struct session *session, struct policy **ret, struct error *err);

/* Adds the settings alone, for which nothing on the host need be looked at. */
int session_load_settings(const struct session *session, struct settings *list, struct error *err);

/* Atomic and durable. For the daemon, or a process that holds the lock for SESSION_WRITE. */
int session_save_policy(const struct session *session, const struct policy *policy,
			struct error *err);
