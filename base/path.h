/* path.h - opening paths without following symlinks, and comparing canonical paths. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/buffer.h"

/*
 * openat() that follows no symlink in any component (-ELOOP), adds O_CLOEXEC, and takes a path of
 * any length. With O_PATH, a symlink at the end is opened itself. Returns the descriptor or a
 * negative errno.
 */
int path_open(int dir_fd, const char *path, int flags, mode_t mode);

/* Opens the directory that holds `path` with `flags`, and points *ret_name at the last name. */
int path_open_parent(int dir_fd, const char *path, int flags, const char **ret_name);

/* path_open() with O_PATH, and what it has opened. */
int path_open_stat(int dir_fd, const char *path, struct stat *ret);

/* path_open() for reading, as a stream. Returns 0 or a negative errno. */
int path_open_stream(int dir_fd, const char *path, FILE **ret);

/* Whether a result of those says that the path is gone, or leads through a symlink. */
static inline bool path_leads_nowhere(int result)
{
	return result == -ENOENT || result == -ENOTDIR || result == -ELOOP;
}

/* The name under /proc by which calls that take no descriptor reach an open file. */
struct fd_path {
	char text[sizeof("/proc/self/fd/-2147483648")];
};
struct fd_path path_of_fd(int fd);

/* Whether the canonical `path` is `dir` or lies beneath it. */
bool path_is_within(const char *path, const char *dir);

/* Adds `name`, after a slash unless the path is empty or ends in one. 0 or -ENOMEM. */
int path_append(struct buffer *path, const char *name);

/* Whether `name` can name a directory entry: 1 to 255 bytes, no slash, neither "." nor "..". */
bool path_is_name(const char *name);
