/*
 * amend.h - changing a layer from outside: after a commit, a discard, or the undoing of either.
 *
 * An amendment lists entries as they stood at one revision, which must be frozen or held by a
 * snapshot. It is plain bytes, so it can go into a journal or to a daemon. List a directory before
 * what it holds, and both entries of a rename. Applying it is atomic, durable and idempotent, and a
 * running session keeps its open files.
 */
#pragma once

#include "base/buffer.h"
#include "overlay/overlay.h"

/* Stored in journals: never renumber. */
enum amend_action {
	/*
	 * The host now holds what the entry held, as the version `host` (mode 0 for a removal). The
	 * entry follows the host again; what the session has done to it since stays a change.
	 */
	AMEND_SETTLE = 1,
	/* As AMEND_SETTLE, but the host got other bytes that include the session's: a merge. */
	AMEND_SETTLE_MERGED = 2,
	/* The host got a part of the file's changes. That is the new base; the rest stays. */
	AMEND_REBASE = 3,
	/* Drops the change, and all beneath it if it is a directory that the session made. */
	AMEND_REVERT = 4,
	/* As AMEND_REVERT, unless the session has changed the entry since. */
	AMEND_REVERT_UNCHANGED = 5,
	/*
	 * Brings a dropped change back, with the base it had. Later changes to the entry are kept.
	 * If later work is in the way of one, all are left out, and the revision becomes a
	 * snapshot.
	 */
	AMEND_RESTORE = 6,
	/*
	 * As AMEND_RESTORE, for what the host had taken and has given back. If `host` is given, the
	 * base was moved back as that version, which is no edit.
	 */
	AMEND_RESTORE_UNDONE = 7,
	/*
	 * Makes a directory that the session removed and made again one with the host's, which
	 * changes nothing that it holds, so that a name in it can be reverted to the host's.
	 */
	AMEND_REJOIN = 8,
	/*
	 * Gives a file that the session wrote other content, and keeps its base. If the session has
	 * written, moved or linked it since, all of the amendment is refused.
	 */
	AMEND_REWRITE = 9,
	/* Takes AMEND_REWRITE back, if the file at that path still has the content it was given. */
	AMEND_REWRITE_BACK = 10,
	/* As AMEND_REVERT, but a later change that it would drop refuses all of the amendment. */
	AMEND_REVERT_OR_REFUSE = 11,
	/* As AMEND_RESTORE, but later work that is in its way refuses all of the amendment. */
	AMEND_RESTORE_OR_REFUSE = 12,
};

static inline bool amend_action_restores(enum amend_action action)
{
	return action == AMEND_RESTORE || action == AMEND_RESTORE_UNDONE ||
	       action == AMEND_RESTORE_OR_REFUSE;
}

static inline bool amend_action_rewrites(enum amend_action action)
{
	return action == AMEND_REWRITE || action == AMEND_REWRITE_BACK;
}

/* The snapshot that keeps a revision whose changes could not come back. */
struct amend_snapshot_name {
	char text[sizeof("kept-18446744073709551615")];
};
struct amend_snapshot_name amend_snapshot_name(uint64_t revision);

/* `host` is NULL for the actions that do not mention it. Returns 0 or -ENOMEM. */
int amendment_add(struct buffer *amendment, enum amend_action action, uint64_t dir,
		  const char *name, const struct fingerprint *host);

/* Must follow amendment_add() of an action that rewrites. `path` is as the session sees it. */
int amendment_add_content(struct buffer *amendment, const char *path, const struct buffer *content);

/* -ETXTBSY if it was refused, in which case nothing has changed. */
int overlay_amend(struct overlay *overlay, uint64_t revision, const struct buffer *amendment,
		  struct error *err);

/*
 * Makes the session wait to look at the host, from before a commit or undo starts moving the
 * host's files until it has amended the layer, so that the session never sees the steps between.
 * Pauses are counted.
 */
void overlay_pause_host(struct overlay *overlay);
void overlay_resume_host(struct overlay *overlay);
