/* peer.h - whose process is at the other end of a TCP connection on loopback. */
#pragma once

#include <sys/types.h>

/* For IPv4 at both ends. -ENOENT unless the peer's socket is open in this network namespace. */
int peer_find_uid(int fd, uid_t *ret);
