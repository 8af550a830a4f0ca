/*
 * view.h - a session's files as its commands see them now, read from outside.
 *
 * A view follows its session as it starts and stops: it asks whichever daemon there is, and else
 * starts one that only reads. Paths are absolute and canonical, and no call follows a symlink.
 *
 * Invariants
 *   VIEW1  Every answer is the overlay's, so the policy holds and a refusal is logged.
 *   VIEW2  Looking is not the session's reading, and moves no file's base. A stopped session first
 *          takes in where the host's HEAD has gone, as one that runs has done.
 *   VIEW3  A view keeps no other command waiting, whatever its caller does.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include <sys/stat.h>

#include "journal/changes/substitutes.h"
#include "session/client/client.h"
#include "session/daemon/view_answer.h"

struct view;

/* While another command has the session's lock to itself. */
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

/* Fills a zeroed struct with what the session holds in place of the host's files. */
int view_substitutes(struct view *view, struct substitutes *substitutes, struct error *err);

/* resolve_path() with the session's symlinks. This one takes any absolute path. */
int view_resolve(struct view *view, const char *path, struct buffer *resolved, struct error *err);
