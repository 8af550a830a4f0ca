/* merge.h - merging two edits of a text file. Bytes are kept: CRLF, and a missing final newline. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "journal/commit/plan/conflict.h"

/* Returns the outcome, having added the result to `merged`, or a negative errno. */
int merge_text(const struct buffer *base, const struct buffer *host, const struct buffer *session,
	       struct buffer *merged, struct error *err);
