/* edit.h - changing a hunk in the user's editor. */
#pragma once

#include "session/api/changes/review.h"

/*
 * Opens the hunk of the edits from `first` up to `end` in $GIT_EDITOR, $VISUAL, $EDITOR or vi.
 * Fills an empty buffer with what is to replace the old lines from the first edit to the last.
 */
int edit_hunk(const struct hunks *hunks, size_t first, size_t end, struct buffer *replacement,
	      struct error *err);
