/* view_answer.h - answering a view's questions from an overlay, in the daemon or outside it. */
#pragma once

#include <sys/stat.h>

#include "session/daemon/daemon.h"

/*
 * A question has a "path" and one of these as its "question":
 *   "stat"  replies with a "stat", and for a symlink its "target"
 *   "list"  replies with a "name" and a "stat" for each entry
 *   "read"  takes an "ino", "offset" and "size", and replies with "data"
 */
int view_answer(struct overlay *overlay, const struct fields *question, struct fields *reply,
		struct error *err);

/* Reads the next "stat" after `field`. */
bool view_next_stat(const struct fields *reply, struct field *field, struct stat *ret);

/* Answers the request "view". */
extern const struct daemon_service view_service;
