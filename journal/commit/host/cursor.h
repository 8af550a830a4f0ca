/*
 * cursor.h - reaching paths one after another without following a symlink.
 *
 * A cursor keeps the last directory open, so a run of paths in one directory costs one lookup.
 */
#pragma once

#include "base/error.h"
#include "base/path.h"
#include "base/tree.h"
#include "overlay/store/rows.h"

struct cursor {
	int dir_fd;	  /* O_PATH, of the directory that holds the last path */
	const char *name; /* its last component; points into it */
	int top_fd;
	struct buffer dir;
};

/* Relative paths start at `top`, which is borrowed. */
#define CURSOR_AT(top) ((struct cursor){ .dir_fd = -1, .top_fd = (top) })
#define HOST_CURSOR CURSOR_AT(AT_FDCWD)

void cursor_free(struct cursor *cursor);
#define scoped_cursor scoped(cursor_free) struct cursor

int cursor_seek(struct cursor *cursor, const char *path);

/* Seeks, and gives what is there: mode 0 if nothing is, or if the way to it is gone. */
int cursor_look(struct cursor *cursor, const char *path, struct fingerprint *ret);

/* Seeks, and returns an O_PATH descriptor of what is there. */
int cursor_open(struct cursor *cursor, const char *path);

/* What a directory holds under a name; mode 0 if nothing. */
int look_at(int dir_fd, const char *name, struct fingerprint *ret);

/* Sets `dir` to the directory that holds a canonical path. 0 or -ENOMEM. */
int parent_of(const char *path, struct buffer *dir);
