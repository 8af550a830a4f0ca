/*
 * window.h - the part of a session that is safe to show to programs on the host.
 *
 * Invariants
 *   WINDOW1  Nothing in it looks like a repository to git, which would obey its configuration.
 *   WINDOW2  A symlink's target is relative, climbs only at its start, and ends inside the window.
 *            A link that cannot be written so is left out.
 *   WINDOW3  It has only files, directories and symlinks, none of them setuid or setgid.
 *
 * Paths are the session's, canonical and within `root`. What is left out is -ENOENT.
 */
#pragma once

#include "session/client/view.h"

struct window {
	struct view *view;
	const char *root; /* canonical */
};

/* Whether a name in this path beneath the root keeps it out, whatever the session holds. */
bool window_excludes(const char *root, const char *path);

int window_stat(const struct window *window, const char *path, struct stat *ret, struct error *err);

/* Fills an empty buffer. */
int window_read_link(const struct window *window, const char *path, struct buffer *target,
		     struct error *err);

/* As view_list(). */
int window_list(const struct window *window, const char *path,
		int (*visit)(void *context, const char *name, const struct stat *st), void *context,
		struct error *err);
