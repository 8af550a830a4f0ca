/*
 * spans.h - when a session's own commits, undos and rollbacks were changing the host.
 *
 * A file time within a span is no sign of an edit by the user. The spans are a cache, the file
 * "commits/spans-1": pairs of little-endian nanoseconds. Losing one can only cause a conflict.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* No file that is changed from now on gets an earlier time. */
int64_t span_begin(void);

/* Adds the span up to now, if it can. `session_fd` is the session's directory. */
void span_end(int session_fd, int64_t began_ns);

/* Fills an empty buffer, which stays empty if they cannot be read. */
void spans_load(int session_fd, struct buffer *spans);

bool spans_hold(const struct buffer *spans, int64_t time_ns);
