/* rights.h - passing descriptors over Unix sockets. Calls retry on EINTR and raise no SIGPIPE. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define RIGHTS_MAX 8

/* One sendmsg() with up to RIGHTS_MAX descriptors. Returns the bytes sent or a negative errno. */
ssize_t rights_send(int socket_fd, const void *data, size_t size, const int *fds, size_t fd_count);

/*
 * One recvmsg() with `flags`. Fills all `fd_count` slots, with close-on-exec descriptors and then
 * -1. Returns the count of bytes, 0 at the end, or a negative errno with nothing left open:
 * -EMSGSIZE if the packet or its descriptors did not fit.
 */
ssize_t rights_receive(int socket_fd, void *data, size_t size, int *fds, size_t fd_count,
		       int flags);
