/* endpoint.h - an address and a port, and the socket calls that take or give one. */
#pragma once

#include <sys/socket.h>

#include "policy/net/address.h"

#define ENDPOINT_SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

struct endpoint {
	struct net_address address;
	uint16_t port;
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline int address_family(const struct net_address *address)
{
	return net_address_is_v4(address) ? AF_INET : AF_INET6;
}

/* The address as its family has it on the wire: 4 bytes or 16. */
static inline size_t address_size(const struct net_address *address)
{
	return net_address_is_v4(address) ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static inline const uint8_t *address_bytes(const struct net_address *address)
{
	return address->bytes + sizeof(address->bytes) - address_size(address);
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* Takes AF_INET or AF_INET6. */
struct endpoint endpoint_from_socket(const struct sockaddr *address);

/* For a socket of `family`. One of AF_INET6 takes addresses of both families. */
union socket_address endpoint_to_socket(const struct endpoint *endpoint, int family);

/* These take a socket of either family, and return 0 or a negative errno. */
int endpoint_bind(int fd, const struct endpoint *endpoint);
int endpoint_listen(int fd, const struct endpoint *endpoint);

/* Also returns 0 while the connection is still being made. */
int endpoint_connect(int fd, const struct endpoint *endpoint);

/* A TCP socket of the caller's namespace for reaching the address, or a negative errno. */
int socket_open_stream(const struct net_address *address);

int socket_set_option(int fd, int level, int name, int value);

/* Makes closing the socket a reset, so that the peer does not take it for the end of the data. */
void socket_abort(int fd);
