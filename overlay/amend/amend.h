/*
 * amend.h - changing a layer from outside: after a commit, for a discard, and to take either back.
 *
 * An amendment is a head and a list of entries as they stood at one revision, which must be frozen
 * or held by a snapshot. It is plain bytes, so it can go to a daemon. List a directory before what
 * it holds, and both entries of a rename. Applying it is atomic and durable, and a running session
 * keeps its open files.
 *
 * Taking back is one operation, whatever it undoes. Where the layer still has what the work left,
 * it gets what was there before. All else is later work, and stays.
 *
 * Invariants
 *   AM1  An amendment with a sequence number does nothing if that was the last one applied.
 *   AM2  One that is refused, or only tried, changes nothing that the session or a diff shows.
 *   AM3  Taking back never leaves a tree that breaks the invariants of store/rows.h.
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
	/*
	 * The host got a part of the file's changes. That is the new base, and the rest stays. It
	 * is `content` if the host merged it with an edit of its own.
	 */
	AMEND_REBASE = 3,
	/* Drops the change, and all beneath it if it is a directory that the session made. */
	AMEND_DROP = 4,
	/* As AMEND_DROP, unless the session has changed the entry since. */
	AMEND_DROP_UNCHANGED = 5,
	/*
	 * Makes a directory that the session removed and made again one with the host's, which
	 * changes nothing that it holds, so that a name in it can go back to the host's.
	 */
	AMEND_REJOIN = 8,
	/*
	 * Gives a file that the session wrote other `content`, and keeps its base. If the session
	 * has written, moved or linked it since, all of the amendment is refused.
	 */
	AMEND_REWRITE = 9,
	/* As AMEND_DROP, but a later change that it would drop refuses all of the amendment. */
	AMEND_DROP_OR_REFUSE = 11,
	/* The entry's base was moved away and back, and is `host` now. That is no edit. */
	AMEND_EXCUSE = 13,

	/* These two name no entry, and only guide a taking back. */
	AMEND_ONLY = 14,   /* it is limited to what lies at or under such a `path`; sort them */
	AMEND_MERGED = 15, /* the file at `path` gets `content`, if it still holds `expected` */
};

static inline bool amend_action_settles(enum amend_action action)
{
	return action == AMEND_SETTLE || action == AMEND_SETTLE_MERGED || action == AMEND_REBASE;
}

static inline bool amend_action_drops(enum amend_action action)
{
	return action == AMEND_DROP || action == AMEND_DROP_UNCHANGED ||
	       action == AMEND_DROP_OR_REFUSE;
}

enum amend_way {
	AMEND_FORWARD,

	/* The others take back the entries' actions, or all that happened up to `later`. */
	AMEND_BACK_STRICTLY,  /* later work in the way refuses it, unless that can be merged */
	AMEND_BACK_LENIENTLY, /* a file with later work stays as it is */

	/*
	 * The host has given a commit back. `host` is then the version that an entry's base has
	 * now, and `content` what the host held before, if that had been edited since the commit.
	 * It is never refused: what does not fit is left out.
	 */
	AMEND_BACK_FROM_HOST,

	/* Strictly, to bases that the host no longer has. What it has now is no later work. */
	AMEND_BACK_FROM_SYNC,
};

struct amend_head {
	enum amend_way way;
	bool only_try;
	uint64_t revision;
	uint64_t later;	   /* a held revision, or 0 */
	uint64_t sequence; /* AM1; or 0 */
};

/* All borrowed. What the action does not mention is 0 or NULL. */
struct amend_item {
	enum amend_action action;
	bool touch; /* a host file that shows again gets the present time, for `make` */
	uint64_t dir;
	const char *name, *path;
	const struct fingerprint *host;
	const struct buffer *content, *expected;
};

/* Both return 0 or -ENOMEM. The first takes an empty buffer. */
int amendment_begin(struct buffer *amendment, const struct amend_head *head);
int amendment_add(struct buffer *amendment, const struct amend_item *item);

/* What a taking back has to say of one path. */
struct amend_finding {
	enum amend_finding_kind {
		FINDING_CONFLICT,
		FINDING_TO_MERGE, /* a conflict, until it is answered with AMEND_MERGED */
		FINDING_LEFT_OUT, /* it did not come back; amend_snapshot_name() has it */
		FINDING_CHANGED,  /* it would be taken back; only for `only_try` */
	} kind;
	const char *path;
	struct buffer before, after, present; /* FINDING_TO_MERGE; not to be freed */
};

/* Steps from *position, which starts at 0. The finding points into `findings`. */
bool amend_next_finding(const struct buffer *findings, size_t *position, struct amend_finding *ret);

/* The snapshot that keeps a revision whose changes could not all come back. */
struct amend_snapshot_name {
	char text[sizeof("kept-18446744073709551615")];
};
struct amend_snapshot_name amend_snapshot_name(uint64_t revision);

/*
 * Going forward, it gives -ETXTBSY if it was refused. Going back, it fills the empty `findings`,
 * and was refused if a conflict is among them.
 */
int overlay_amend(struct overlay *overlay, const struct buffer *amendment, struct buffer *findings,
		  struct error *err);

/*
 * Makes the session wait to look at the host, from before a commit or undo starts moving the
 * host's files until it has amended the layer, so that the session never sees the steps between.
 * Pauses are counted.
 */
void overlay_pause_host(struct overlay *overlay);
void overlay_resume_host(struct overlay *overlay);
