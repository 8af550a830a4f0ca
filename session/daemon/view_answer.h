/* view_answer.h - the request "view", by which a view asks its questions. */
#pragma once

#include <sys/stat.h>

#include "session/daemon/daemon.h"

#define VIEW_READ_BYTES_MAX ((size_t)1 << 20)

/*
 * A question has a "path" and one of these as its "question":
 *   "stat"  replies with a "stat", and for a symlink its "target"
 *   "list"  replies with a "name" and a "stat" for each entry
 *   "read"  takes an "ino", "offset" and "size", and replies with "data"
 */
int view_answer(struct overlay *overlay, const struct fields *question, struct fields *reply,
		struct error *err);

extern const struct daemon_service view_service;

/* Reads the next "stat" after `field`. */
bool view_next_stat(const struct fields *reply, struct field *field, struct stat *ret);
