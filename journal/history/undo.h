/* undo.h - taking a session's last commit back off the host and into the layer. */
#pragma once

#include "journal/commit/progress.h"
#include "journal/commit/publish/recover.h"
#include "overlay/amend/amend.h"

struct change_source;

/* When the commit that can be undone was made, by CLOCK_REALTIME; 0 if there is none. */
int64_t undo_last_commit_ns(int session_fd);

/* The revision of the layer that it took its changes from; 0 if there is none. Needs the commit
 * lock. */
int undo_last_commit_revision(int session_fd, uint64_t *ret, struct error *err);

/* A zeroed struct is empty. */
/*
 * Call it before the layer goes back to a revision. If that is from before the last commit, the
 * layer's rows are no longer those that the commit settled, and an undo must leave them alone.
 */
int undo_note_restore(int session_fd, uint64_t revision, struct error *err);

struct undo_report {
	struct amend_snapshot_name snapshot; /* exists if changes could not return to the layer */
	uint64_t change_count;
	struct buffer edited; /* the paths that stand in the way, each with its NUL */
	struct error warning; /* if its code is set, something to tell the user */
};

/* What a path that the commit wrote means to an undo, if the host has removed it since. */
enum undo_missing {
	UNDO_REFUSE_MISSING,
	UNDO_ALLOW_MISSING,
};

/*
 * Needs the commit lock, and `source` for its store and workspace. -ENOENT if there is nothing to
 * undo, and -ESTALE if something has been edited since. The caller frees `edited`.
 */
int undo_run(const struct commit_session *session, const struct change_source *source,
	     enum undo_missing missing, const struct progress *progress, struct undo_report *report,
	     struct error *err);
