/*
 * discard.h - dropping some of a session's changes. It needs the commit lock.
 *
 * Its entry in the history has a journal with no operations, and holds the revision before it.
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
