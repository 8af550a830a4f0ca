/* hunk_edit.h - reading a hunk back after a person has changed its text. */
#pragma once

#include "journal/changes/text/hunks.h"

/*
 * `text` is what became of hunks_format() of the edits from `first` up to `end`; its lines that
 * start with '#' are passed over. Adds what is to replace the old lines from the first edit to the
 * last. -EBADMSG if the hunk no longer starts from the same lines, or its context was changed.
 */
int hunk_read_edited(const struct hunks *hunks, size_t first, size_t end, const struct buffer *text,
		     struct buffer *replacement);
