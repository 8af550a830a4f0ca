/*
 * link.h - the veth pair and the routes between a session's namespace and the gateway's.
 *
 * The session sends everything that is not for itself over the link. The gateway's namespace leads
 * nowhere else and takes every address for its own, but drops in silence all that is neither UDP,
 * which it refuses, nor TCP for a port that has been opened.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
	/* Above those of the tunnel devices that a new namespace may come with. */
	LINK_SESSION_INDEX = 100,
	LINK_GATEWAY_INDEX = 101,
};

/* Takes a NETLINK_ROUTE socket of each namespace. IPv6 is set up where the kernel has it. */
int link_create(int session_fd, int gateway_fd, struct error *err);

/* 0 or a negative errno. */
int link_open_port(int gateway_fd, uint16_t port);
