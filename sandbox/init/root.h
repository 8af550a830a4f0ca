/* root.h - furnishing the session's root with /proc, /dev and /sys, and moving into it. */
#pragma once

#include "base/error.h"

/*
 * `root_fd` is the detached FUSE mount, and `socket_fd` is bound to SANDBOX_DAEMON_SOCKET.
 * Afterwards no mount of the host's is in the namespace.
 */
int root_enter(int root_fd, int socket_fd, unsigned setup_flags, struct error *err);
