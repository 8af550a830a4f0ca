/* relative.h - one canonical path as seen from another. */
#pragma once

#include "base/buffer.h"

/* The rest of a path that is within `dir`, with no leading slash; "" for `dir` itself. */
const char *path_beneath(const char *path, const char *dir);

/* Adds the way from `dir` to `path`, with ".." as needed; "." if they are one. 0 or -ENOMEM. */
int path_add_relative(struct buffer *out, const char *path, const char *dir);

/* Takes the last name off an absolute path. "/" stays. */
void path_go_up(struct buffer *path);
