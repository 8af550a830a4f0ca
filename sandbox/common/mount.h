/* mount.h - making detached mounts and attaching them. Failures are negative errnos. */
#pragma once

#include <fcntl.h>
#include <sys/mount.h>

#define MOUNT_INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

/* A new filesystem, with comma-separated `options` and MOUNT_ATTR_ flags. Gives its descriptor. */
int mount_new(const char *type, const char *source, const char *options, unsigned attributes);

/*
 * A private copy of the mounts at and beneath `path`, or at dir_fd itself for "", with `attributes`
 * added to each. Gives its descriptor.
 */
int mount_copy(int dir_fd, const char *path, unsigned attributes);

/* Follows no symlink in `path`, which the session may have made. */
int mount_attach(int mount_fd, int dir_fd, const char *path);

/* mount_copy() and mount_attach(). */
int mount_bind(int from_dir_fd, const char *from, int to_dir_fd, const char *to,
	       unsigned attributes);
