/*
 * discard.h - dropping some of a session's changes, and getting them back within a day.
 *
 * Each discard is a journal with no operations, in "discards/TIME" in the session's directory, and
 * a snapshot that holds what it dropped. These calls need the commit lock.
 */
#pragma once

#include "journal/changes/changes.h"
#include "journal/commit/publish/recover.h"

enum discard_way {
	DISCARD_KEEP,
	DISCARD_PURGE,
};

/* They travel to the daemon in one message. */
#define REMAINDERS_BYTES_MAX ((size_t)256 << 20)

/* What stays of a file whose changes are dropped in part. */
struct remainder {
	const struct change *change; /* a modified file that is not selected */
	struct buffer content;
};

/* A zeroed struct is empty. */
struct remainders {
	struct remainder *items;
	size_t count, capacity, bytes;
};

/* Takes the content over. */
int remainders_add(struct remainders *remainders, const struct change *change,
		   struct buffer *content, struct error *err);
void remainders_free(struct remainders *remainders);
#define scoped_remainders scoped(remainders_free) struct remainders

struct discard {
	const struct change_list *changes;
	const struct remainders *remainders;
	enum discard_way way;
	bool only_as_listed; /* a selected path that has changed since must not be dropped */
};

/*
 * Drops the selected records, cuts files down to their remainders, and counts the changes of both
 * kinds. -ETXTBSY, with nothing done, if the session has changed such a file since the list was
 * made, or a selected path against `only_as_listed`.
 */
int discard_changes(const struct commit_session *session, const struct discard *discard,
		    uint64_t *ret_count, struct error *err);

/*
 * Brings back what the latest discard dropped; -ENOENT if there is none. -ETXTBSY if later work is
 * in the way: then it only makes a snapshot of that revision, which `err` names.
 */
int discard_take_back(const struct commit_session *session, uint64_t *ret_count, struct error *err);

/* Lets go of what was discarded at or before `time_ns`. */
int discard_forget(const struct commit_session *session, int64_t time_ns, struct error *err);

/* When the latest was made, by CLOCK_REALTIME; 0 if there is none. It needs no commit lock. */
int64_t discard_latest_ns(int session_fd);

/* Whether discard_forget() would find anything. It needs no commit lock. */
bool discard_has_any(int session_fd, int64_t time_ns);

#define DISCARD_KEPT_NS (INT64_C(24) * 60 * 60 * NS_PER_SECOND)
