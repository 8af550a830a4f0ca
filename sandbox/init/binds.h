/* binds.h - the host's directories and sockets that are mounted inside. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * In the daemon: a detached copy of the mounts at `path`, owned by the session's user namespace.
 * It must be of `type`, S_IFDIR or S_IFSOCK.
 */
int binds_copy_from_host(int user_namespace_fd, const char *path, mode_t type, int *ret_mount_fd,
			 struct error *err);

/* The rest is init's. It remembers a mount by its id, and so holds no descriptor of the host's. */
struct binds {
	struct bind *items; /* the oldest first */
	size_t count, capacity;
};

/* Takes the place of a bind that is at the same path. */
int binds_attach(struct binds *binds, int mount_fd, const char *path, struct error *err);

/* See sandbox_unbind(). */
int binds_detach(struct binds *binds, const char *path, struct error *err);
