/* inside.h - what a session's init does to its new network namespace. */
#pragma once

#include "base/error.h"

/* What /etc/resolv.conf presents in a session that has its own network namespace. */
#define NET_RESOLV_CONF "nameserver 127.0.0.53\nsearch .\n"

/*
 * Brings loopback up, gives it the session's addresses, and opens the resolver's socket. Call it
 * in the namespace, with CAP_NET_ADMIN; it needs no files. Pass the socket to the daemon, which
 * reaches the namespace through it (see net_start()), and keep no copy.
 */
int net_inside_prepare(int *ret_resolver_fd, struct error *err);
