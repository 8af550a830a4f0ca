/* scratch.h - a private directory for git to work in, which lasts as long as one operation. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/string_list.h"

/* A zeroed struct has not been opened. */
struct scratch {
	const char *path;
	int fd; /* holds a lock, by which others tell it from one that a crash left */
	struct string_list paths;
};

/* Makes "git-*" in a directory that is out of every session's reach. */
int scratch_open(int parent_fd, struct scratch *scratch, struct error *err);

/* Removes it with all that it holds. */
void scratch_close(struct scratch *scratch);
#define scoped_scratch scoped(scratch_close) struct scratch

/* The whole path of a name in it, which lasts until it is closed. NULL if memory ran out. */
const char *scratch_path(struct scratch *scratch, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));

/* The same as "OPTION=PATH". */
const char *scratch_option(struct scratch *scratch, const char *option, const char *name);

/* Makes the directories above a relative path, following no symlink. */
int scratch_make_parents(int dir_fd, const char *path);

/* A new, empty file for reading and writing, in place of any other. Makes its directories. */
int scratch_create(int dir_fd, const char *path);
int scratch_write(int dir_fd, const char *path, const void *data, size_t size);

/* The time goes too: by an index's own, git tells which of its entries it cannot trust. */
int scratch_copy(int from_dir_fd, const char *from, int dir_fd, const char *path);
