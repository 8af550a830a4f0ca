/* symlinks.h - where a symlink would lead once the session's changes are on the host. */
#pragma once

#include "base/buffer.h"
#include "journal/changes/changes.h"

/*
 * 1 if a link at `path` with this target ends outside the workspace, by way of other links too;
 * 0 if not, or if it leads from a "bin" to a program of the system's; or a negative errno. Links
 * are read one by one: the kernel follows none.
 */
int symlink_leaves_workspace(const struct change_list *list, const char *path, const char *target);

/*
 * 1 if the link leads to, or through, a path outside the workspace that the host lacks and is not
 * about to get; 0 if not; or a negative errno.
 */
int symlink_needs_session(const struct change_list *list, const struct change *link,
			  bool (*goes_to_host)(const struct change *change, const void *context),
			  const void *context);

/* Sets `end` to the canonical path that the session's `link` leads to. 0 or a negative errno. */
int symlink_find_end(const struct change_list *list, const struct change *link, struct buffer *end);
