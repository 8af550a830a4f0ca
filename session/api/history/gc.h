/* gc.h - freeing what is old, and what crashes left behind. It needs no free space to start. */
#pragma once

#include "session/api/changes/hold.h"

struct gc_request {
	const char *session; /* a name or id; NULL for the whole store */
	uint64_t age_ms;     /* what is older is old. A discard is old after a day at the latest */
	bool dry_run;
};

#define GC_DEFAULT_AGE "7d"

enum gc_kind {
	GC_SNAPSHOTS,
	GC_UNDO,
	GC_DISCARDED_PATHS,
	GC_DISCARDED_SESSION,
	GC_SPENT_SESSION, /* it is discarded */
	GC_ORPHANED_BYTES,
	GC_UNFINISHED_SESSIONS,
	GC_ORPHANED_MEMORY,
	GC_MOUNT,
};

/* A zeroed struct is empty. */
struct gc_result {
	struct gc_freed {
		enum gc_kind kind;
		char session[SESSION_NAME_MAX + 1]; /* or "" */
		uint64_t count;
	} * freed;
	size_t freed_count, freed_capacity;

	/* One session's trouble does not keep the others from their turn. */
	struct gc_skipped {
		char session[SESSION_NAME_MAX + 1];
		struct error problem;
	} * skipped;
	size_t skipped_count, skipped_capacity;

	struct recovered recovered;
	struct error unrecovered; /* if its code is set, an interrupted commit still lacks room */
};

void gc_result_free(struct gc_result *result);
#define scoped_gc_result scoped(gc_result_free) struct gc_result

int api_gc(const struct gc_request *request, struct gc_result *result, struct error *err);
