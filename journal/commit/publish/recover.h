/*
 * recover.h - what a commit needs of its session, and ending one that was interrupted.
 *
 * Commits and undos of one store take turns, so one at most is ever unfinished. Before any command:
 * commit_find_interrupted(); if it names a session, open that session's layer for writing and call
 * commit_recover().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define COMMIT_SESSION_ID_MAX 64

struct policy;
struct store;

struct commit_session {
	int home_fd; /* the store's directory */
	int dir_fd;  /* the session's, or -1 if that is gone */
	const char *id, *name, *workspace;

	/* The rest is NULL if the session has no layer any more. */
	struct store *store; /* only to be read. A layer without one has every revision */

	/* overlay_amend() and overlay_set_snapshot(), wherever the overlay is. */
	int (*amend)(void *context, const struct buffer *amendment, struct buffer *findings,
		     struct error *err);
	int (*set_snapshot)(void *context, const char *name, uint64_t revision, struct error *err);

	/* overlay_pause_host() and overlay_resume_host(); NULL too if no command can be running. */
	int (*pause_host)(void *context, struct error *err);
	void (*resume_host)(void *context);
	void *context;

	const struct policy *policy;
};

/*
 * Whether a commit or undo was interrupted, and in which session. One that is still running does
 * not count. It takes one system call when there is none, and never waits.
 */
bool commit_find_interrupted(int home_fd, char ret_id[COMMIT_SESSION_ID_MAX + 1]);

enum recovery_outcome {
	RECOVERY_NONE, /* another process was first */
	RECOVERY_COMMIT_FINISHED,
	RECOVERY_COMMIT_ROLLED_BACK,
	RECOVERY_UNDO_FINISHED,
	RECOVERY_UNDO_ROLLED_BACK,
};

struct recovery {
	enum recovery_outcome outcome;
	struct error warning; /* if its code is set: what had to be left as it was, for the user */
};

/* Waits its turn. After a failure the work is still pending, and can be tried again. */
int commit_recover(const struct commit_session *session, struct recovery *ret, struct error *err);

/* The outcome as a phrase, as in "rolled back an interrupted commit". */
const char *recovery_describe(enum recovery_outcome outcome);
