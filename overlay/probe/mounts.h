/* mounts.h - what kind of filesystem each of the host's mounts is. Any thread may ask. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

enum mount_kind {
	MOUNT_LOCAL,  /* inotify sees every change, and calls return promptly */
	MOUNT_REMOTE, /* NFS, 9p, FUSE and whatever else is not known to be local */
	MOUNT_PSEUDO, /* a view of the kernel, which would show the daemon's own: never served */
};

struct mounts;

int mounts_open(struct mounts **ret);
void mounts_close(struct mounts *mounts);

/* By statx()'s mount id and device. A mount that cannot be found counts as MOUNT_PSEUDO. */
enum mount_kind mounts_kind(struct mounts *mounts, uint64_t mount_id, uint64_t device);

/* Has POLLPRI once after each change to the mounts. */
int mounts_fd(const struct mounts *mounts);

/*
 * Adds to `paths`, each ending in a NUL, the mount points that have come or gone since the last
 * call.
 */
int mounts_take_changes(struct mounts *mounts, struct buffer *paths);
