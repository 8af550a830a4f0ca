/*
 * hunks.h - the difference between two texts, as edits that can be shown and taken one by one.
 *
 * An edit is a run of changed lines. A hunk is a run of edits so close that their context joins;
 * splitting a hunk is treating its edits separately.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

#define HUNK_CONTEXT_LINES 3

/* Lines count from 0. */
struct edit {
	size_t old_start, old_count;
	size_t new_start, new_count;
	bool taken; /* the caller's, for hunks_apply() */
};

struct text_lines {
	const char *text;
	size_t *starts; /* count + 1 offsets */
	size_t count;
};

/* A zeroed struct has no edits. */
struct hunks {
	struct text_lines old, new;
	struct edit *edits;
	size_t edit_count, edit_capacity;
};

/* Whether it holds a NUL. */
bool text_is_binary(const struct buffer *content);

/* Borrows both texts. */
int hunks_compute(const struct buffer *old, const struct buffer *new, struct hunks *ret,
		  struct error *err);
void hunks_free(struct hunks *hunks);
#define scoped_hunks scoped(hunks_free) struct hunks

/* The edit after the last one of the hunk that starts with edit `first`. */
size_t hunks_end(const struct hunks *hunks, size_t first);

/* Adds the edits from `first` up to `end` as one hunk of a patch, "@@" line and all. Raw bytes. */
int hunks_format(const struct hunks *hunks, size_t first, size_t end, struct buffer *out);

/* Adds the old text with the taken edits made. Both return 0 or -ENOMEM. */
int hunks_apply(const struct hunks *hunks, struct buffer *out);
