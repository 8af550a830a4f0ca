/* undo.h - taking a session's last commit back off the host and into the layer. */
#pragma once

#include "journal/commit/progress.h"
#include "journal/commit/recover.h"

struct store;

/* When the commit that can be undone was made, by CLOCK_REALTIME; 0 if there is none. */
int64_t undo_last_commit_ns(int session_fd);

/* A zeroed struct is empty. */
struct undo_report {
	uint64_t change_count;
	struct buffer edited; /* the paths that stand in the way, each with its NUL */
	struct error warning; /* if its code is set, something to tell the user */
};

/*
 * Needs the turn, and the session's store to read. -ENOENT if there is nothing to undo, and -ESTALE
 * if something has been edited since. The caller frees `edited`.
 */
int undo_run(const struct commit_session *session, struct store *store,
	     const struct progress *progress, struct undo_report *report, struct error *err);
