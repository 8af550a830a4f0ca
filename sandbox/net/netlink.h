/*
 * netlink.h - configuring the network namespace that a NETLINK_ROUTE socket belongs to.
 *
 * Each call is one request, and returns 0 or a negative errno. Links are named by their index.
 */
#pragma once

#include "policy/net/address.h"

enum {
	LOOPBACK_INDEX = 1,
};

struct netlink_veth {
	const char *name; /* of both ends */
	int index, peer_index;
	int peer_namespace_fd;
};

/* Both ends get one hardware address and no ARP, so frames arrive without any being looked up. */
int netlink_add_veth(int fd, const struct netlink_veth *veth);
int netlink_set_up(int fd, int index);
int netlink_add_address(int fd, int index, const struct net_address *address);

struct netlink_route {
	int family;
	uint8_t table, type;		    /* RT_TABLE_* and RTN_* */
	const struct net_address *to, *via; /* NULL for everywhere, and for directly */
	int index;
	const char *congestion; /* TCP's algorithm, or NULL */
};

int netlink_add_route(int fd, const struct netlink_route *route);

/* A rule that hands what it matches to the local table, or drops it in silence. */
struct netlink_rule {
	int family;
	uint32_t priority;
	const char *from_link; /* these three match anything when zero */
	uint8_t protocol;
	uint16_t port;
	bool drop;
};

int netlink_add_rule(int fd, const struct netlink_rule *rule);
int netlink_delete_rule(int fd, const struct netlink_rule *rule);
