/* root.h - furnishing the session's root with /proc, /dev and /sys, and moving into it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* What /dev has besides the usual. */
struct dev_contents {
	const struct buffer *devices; /* the host's paths, each ending in a NUL */
	int socket_fd;		      /* to be bound to SANDBOX_DAEMON_SOCKET */
};

/* `root_fd` is the detached FUSE mount. Afterwards no mount of the host's is in the namespace. */
int root_enter(int root_fd, const struct dev_contents *dev, unsigned setup_flags,
	       struct error *err);
