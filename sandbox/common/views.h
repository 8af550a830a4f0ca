/*
 * views.h - keeping `scratchfs mount` out of every session.
 *
 * A view shows one session's files to the user's processes, and those of another session are among
 * them. The overlay serves no view, but a bind brings along all that is mounted beneath it.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/mountinfo.h"

/* A view's type is "fuse." and this. */
#define VIEW_SUBTYPE "scratchfs-view"

/* The kernel lets nobody into a view but the user who mounted it. */
bool mount_is_view_of(const struct mount_entry *mount, uid_t user);

/*
 * Puts an empty, read-only directory over each of the user's views, and keeps later ones from
 * arriving. The caller has a mount namespace of its own. `user` is the uid on the host.
 */
int views_cover(uid_t user, struct error *err);
