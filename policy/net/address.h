/* address.h - IP addresses of both families, and what kind of place each leads to. Pure. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* An IPv4 address is held in its mapped form, ::ffff:a.b.c.d, so it has only one. */
struct net_address {
	uint8_t bytes[16];
};

enum {
	NET_V4_OFFSET = 12,
	NET_V4_PREFIX = NET_V4_OFFSET * 8,
	NET_FULL_PREFIX = 128
};

/* An initialiser. */
#define NET_V4(a, b, c, d)                            \
	{                                             \
		{                                     \
			[10] = 0xff, 0xff, a, b, c, d \
		}                                     \
	}

enum net_class {
	NET_CLASS_PUBLIC,
	NET_CLASS_LOOPBACK,
	NET_CLASS_PRIVATE,
	NET_CLASS_LINK_LOCAL,
	NET_CLASS_METADATA, /* a cloud's instance metadata or credentials service */
	NET_CLASS_RESERVED, /* multicast, documentation, unassigned and the like */
};

struct net_address_text {
	char text[INET6_ADDRSTRLEN];
};

/* Takes dotted quads and IPv6 text, and none of inet_aton()'s other forms. 0 or -EINVAL. */
int net_address_parse(const char *text, struct net_address *ret);
struct net_address_text net_address_format(const struct net_address *address);

/* `bytes` are four, in network order. */
struct net_address net_address_from_v4(const void *bytes);
bool net_address_is_v4(const struct net_address *address);

/* Whether both are of one family, and the first `prefix` of their 128 bits agree. */
bool net_address_in_range(const struct net_address *address, const struct net_address *range,
			  unsigned prefix);

/* The address with all but the first `prefix` bits cleared. */
struct net_address net_address_mask(const struct net_address *address, unsigned prefix);

/* An IPv6 address that a translator or tunnel turns into IPv4 has the class of that address. */
enum net_class net_address_class(const struct net_address *address);

/* The prefix length of the block that gives the address its class; 0 for a public one. */
unsigned net_address_block_prefix(const struct net_address *address);

/* An adjective, as in "a link-local address". */
const char *net_class_name(enum net_class class);
