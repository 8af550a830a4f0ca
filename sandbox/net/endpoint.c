#include "sandbox/net/endpoint.h"

#include <string.h>

#include "base/error.h"

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
	return a->port == b->port &&
	       net_address_in_range(&a->address, &b->address, NET_FULL_PREFIX);
}

struct endpoint endpoint_from_socket(const struct sockaddr *address)
{
	const struct sockaddr_in *v4 = (const void *)address;
	const struct sockaddr_in6 *v6 = (const void *)address;

	if (address->sa_family == AF_INET)
		return (struct endpoint){ net_address_from_v4(&v4->sin_addr), ntohs(v4->sin_port) };

	struct endpoint endpoint = { .port = ntohs(v6->sin6_port) };
	memcpy(&endpoint.address, &v6->sin6_addr, sizeof(endpoint.address));
	return endpoint;
}

union socket_address endpoint_to_socket(const struct endpoint *endpoint, int family)
{
	union socket_address result = { .v6 = { .sin6_family = (sa_family_t)family } };

	if (family == AF_INET) {
		result.v4.sin_port = htons(endpoint->port);
		memcpy(&result.v4.sin_addr, endpoint->address.bytes + NET_V4_OFFSET,
		       sizeof(result.v4.sin_addr));
	} else {
		result.v6.sin6_port = htons(endpoint->port);
		memcpy(&result.v6.sin6_addr, &endpoint->address, sizeof(result.v6.sin6_addr));
	}
	return result;
}

/* The wildcard address suits both families. */
static int address_for(int fd, const struct endpoint *endpoint, union socket_address *ret)
{
	int family = AF_INET;

	(void)getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof(family) });
	if (family == AF_INET && !net_address_is_v4(&endpoint->address) &&
	    memcmp(&endpoint->address, &in6addr_any, sizeof(in6addr_any)) != 0)
		return -EAFNOSUPPORT;
	*ret = endpoint_to_socket(endpoint, family);
	return 0;
}

int endpoint_bind(int fd, const struct endpoint *endpoint)
{
	union socket_address address;

	int r = address_for(fd, endpoint, &address);
	if (r == 0 && bind(fd, &address.any, sizeof(address)) < 0)
		r = negative_errno();
	return r;
}

int endpoint_listen(int fd, const struct endpoint *endpoint)
{
	int r = socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (r == 0)
		r = endpoint_bind(fd, endpoint);
	if (r == 0 && listen(fd, SOMAXCONN) < 0)
		r = negative_errno();
	return r;
}

int endpoint_connect(int fd, const struct endpoint *endpoint)
{
	union socket_address address;

	int r = address_for(fd, endpoint, &address);
	if (r == 0 && connect(fd, &address.any, sizeof(address)) < 0 && errno != EINPROGRESS)
		r = negative_errno();
	return r;
}

int socket_open_stream(const struct net_address *address)
{
	int fd = socket(address_family(address), SOCK_STREAM | ENDPOINT_SOCKET_FLAGS, 0);

	return fd < 0 ? negative_errno() : fd;
}

int socket_set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) < 0 ? negative_errno() : 0;
}

void socket_abort(int fd)
{
	struct linger at_once = { .l_onoff = 1 };

	(void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}
