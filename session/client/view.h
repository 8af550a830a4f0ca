/*
 * view.h - a session's files as its commands see them now, read from outside.
 *
 * A view follows its session as it starts and stops: it asks the daemon if there is one, and else
 * opens the overlay itself. Paths are absolute and canonical, and no call follows a symlink.
 *
 * Invariants
 *   V1  Every answer is the overlay's, so the policy holds and a refusal is logged.
 *   V2  Looking is not the session's reading: it changes nothing, and moves no base.
 *   V3  A view holds the session's lock or daemon for a moment at a time, whatever its caller does.
 *
 * Threads: any call from any thread. Opening starts a thread, so fork first.
 */
#pragma once

#include <sys/stat.h>

#include "session/state/session.h"

#define VIEW_READ_BYTES_MAX ((size_t)1 << 20)

struct view;

/* While another command has the session to itself. */
enum view_patience {
	VIEW_WAITS,
	VIEW_GIVES_UP, /* with -EBUSY or -ETIMEDOUT, after some seconds */
};

/* Borrows the session, which must not be attached. */
int view_open(struct session *session, enum view_patience patience, struct view **ret,
	      struct error *err);

/* Accepts NULL. */
void view_close(struct view *view);

static inline void view_close_at(struct view **view)
{
	view_close(*view);
}
#define scoped_view scoped(view_close_at) struct view

/* Gives the inode number, mode, link count, size, blocks and times. */
int view_stat(struct view *view, const char *path, struct stat *ret, struct error *err);

/* Adds up to `size` bytes of a regular file. -ESTALE if the path no longer leads to `ino`. */
struct view_range {
	uint64_t ino, offset;
	size_t size;
};
int view_read(struct view *view, const char *path, const struct view_range *range,
	      struct buffer *data, struct error *err);

/* Leaves out "." and "..". `visit` may use the view; a negative result ends the listing. */
int view_list(struct view *view, const char *path,
	      int (*visit)(void *context, const char *name, const struct stat *st), void *context,
	      struct error *err);

/* resolve_path() with the session's symlinks. This one takes any absolute path. */
int view_resolve(struct view *view, const char *path, struct buffer *resolved, struct error *err);
