/* merge.h - merging two edits of a text file. Bytes are kept: CRLF, and a missing final newline. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "journal/changes/choice.h"

enum merge_outcome {
	MERGE_CLEAN,
	MERGE_OVERLAPS, /* the result has conflict markers, labelled "host" and "session" */
	MERGE_BINARY,	/* one of the three is not text: there is no result */
};

/* Returns the outcome, having added the result to `merged`, or a negative errno. */
int merge_text(const struct buffer *base, const struct buffer *host, const struct buffer *session,
	       struct buffer *merged, struct error *err);

/* Points into a merge. */
struct excerpt {
	const char *data;
	size_t size;
};

/* A hunk on which the sides disagree, and the merged text since the last one. */
struct merge_hunk {
	struct excerpt before, host, session;
	struct excerpt host_newline; /* what `host` needs if text follows it */
};

/* A zeroed struct is empty. */
struct merge {
	struct merge_hunk *hunks;
	size_t count, capacity;
	struct excerpt rest; /* the merged text after the last hunk */
	struct buffer marked;
};

/* As merge_text(), into a zeroed merge. */
int merge_split(const struct buffer *base, const struct buffer *host, const struct buffer *session,
		struct merge *ret, struct error *err);
void merge_free(struct merge *merge);
#define scoped_merge scoped(merge_free) struct merge

/* Adds the text, with a decision for each hunk or one for all. 0 or -ENOMEM. */
int merge_join(const struct merge *merge, const struct decision *decisions, size_t count,
	       struct buffer *out);
