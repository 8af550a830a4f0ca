/* root.h - furnishing the session's root with /proc, /dev and /sys, and moving into it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* What /dev has besides the usual. */
struct dev_contents {
	const struct buffer *devices; /* the host's paths, each ending in a NUL */
	int socket_fd;		      /* to be bound to SANDBOX_DAEMON_SOCKET */
};

/*
 * `root_fd` is the detached FUSE mount. Afterwards no mount of the host's is in the namespace.
 * *ret_last_pid_fd is for writing the kernel's ns_last_pid, or -1 where it has none.
 */
int root_enter(int root_fd, const struct dev_contents *dev, unsigned setup_flags,
	       int *ret_last_pid_fd, struct error *err);

/* With no process left: mounts /dev/pts and /dev/shm anew, and /sys for a new network. */
int root_renew_dev(struct error *err);
int root_renew_sys(struct error *err);
