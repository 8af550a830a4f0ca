/*
 * files.h - the store's directory, and the files of a session's that this library keeps.
 *
 *	sessions/NAME/	a session. Renaming a whole directory to here, without replacing, creates it
 *	discarded/ID/	one that can still be brought back
 *	tmp/ID/		one that is being made or deleted; left over, if nobody holds its lock
 *	spare/		the sockets of daemons that wait for a new session
 *
 * A session moves only in the hands of the holder of its lock. So whoever takes the lock, and then
 * finds the directory where it was, has the session until letting go.
 */
#pragma once

#include "session/state/fields.h"
#include "session/state/session.h"

#define LIVE_DIR "sessions"
#define DISCARDED_DIR "discarded"
#define TMP_DIR "tmp"
#define SPARE_DIR "spare"

#define METADATA_FILE "session" /* never rewritten; its mtime is that of the last discard */
#define POLICY_FILE "policy"
#define SPARE_POLICY_FILE "policy.spare" /* for a repair: the same or unreadable, never older */
#define LOCK_FILE "lock"		 /* its mtime is when a command last started */
#define CONTROL_SOCKET "control"
#define LAYER_DIR "layer"
#define DETACHED_DIR "detached"
#define DAEMON_LOG "daemon.log"
#define COUNTS_FILE "counts" /* see counts.h */
#define KEPT_FILE "kept"     /* exists once the session is worth keeping even with no changes */

#define METADATA_FORMAT 1

enum home_absence {
	HOME_MAY_BE_ABSENT, /* gives -1 as the descriptor */
	HOME_CREATE,
};

/* Opens the store's directory, having checked that it is the user's alone. */
int home_open(enum home_absence absence, int *ret_fd, struct error *err);

/* A path relative to the store's directory. */
struct session_place {
	char text[sizeof(DISCARDED_DIR "/") + SESSION_NAME_MAX];
};

/* `dir` is one of the first three above. */
struct session_place place_in(const char *dir, const struct session *session);

/* Where the handle believes its session to be. */
struct session_place place_of(const struct session *session);

/* -ENOENT if the session is not there any more. */
int session_check_present(const struct session *session, struct error *err);

/* A handle with nothing open, or NULL. */
struct session *session_new(void);

/* A handle on a draft (create.h) that another process has made, without its lock. */
int session_open_draft(int home_fd, const char *id, struct session **ret, struct error *err);

/* Both return a descriptor or a negative errno. They follow no symlink. */
int session_open_file(const struct session *session, const char *name, int flags);
int session_open_lock(const struct session *session, struct error *err);

/*
 * A daemon marks the lock as its own, with a record lock that flock() does not see. Of those that
 * share the lock only one can: the others get -EBUSY.
 */
int session_mark_lock(const struct session *session, struct error *err);
void session_unlock(const struct session *session);

/* The daemon that has marked it, or 0. */
pid_t session_lock_marker(const struct session *session);

/* Neither syncs. */
int session_write_file(const struct session *session, const char *name, const struct buffer *bytes,
		       struct error *err);
int session_read_file(const struct session *session, const char *name, struct buffer *bytes,
		      struct error *err);

/* Syncs a file or directory, by its path from `dir_fd`. */
int sync_path(int dir_fd, const char *path, struct error *err);

int session_keep(const struct session *session, struct error *err);
bool session_is_kept(const struct session *session);

/* Whoever is about to change the layer calls this first. */
void session_forget_counts(const struct session *session);

/* For the holder of the lock. `dir` is as for place_in(); -EEXIST if the name is taken. */
int session_move(const struct session *session, const char *dir, struct error *err);

/* For the holder of the lock: takes the session off its shelf, and then deletes its files. */
int session_withdraw(const struct session *session, struct error *err);
int session_delete(const struct session *session, struct error *err);

/* Deletes what was left over or discarded a day ago. What cannot be deleted waits for next time. */
void home_sweep(int home_fd);

/* Only what was left over: how many sessions there are, and how many were deleted. */
size_t home_count_left_over(int home_fd);
size_t home_sweep_left_over(int home_fd);
