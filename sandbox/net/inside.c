#include "sandbox/net/inside.h"

#include <arpa/nameser.h>
#include <linux/netlink.h>

#include "base/scope.h"
#include "sandbox/net/addresses.h"
#include "sandbox/net/endpoint.h"
#include "sandbox/net/netlink.h"

/* glibc's AI_ADDRCONFIG finds nothing in a family whose only address is the loopback one. */
static int configure_loopback(void)
{
	scoped_fd fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (fd < 0)
		return negative_errno();

	int r = netlink_set_up(fd, LOOPBACK_INDEX);
	if (r < 0)
		return r;

	(void)netlink_add_address(fd, LOOPBACK_INDEX, &SESSION_V6); /* IPv6 may be turned off */
	return netlink_add_address(fd, LOOPBACK_INDEX, &SESSION_V4);
}

int net_inside_prepare(int *ret_resolver_fd, struct error *err)
{
	int r = configure_loopback();
	if (r < 0)
		return error_set(err, r, "set up the session's loopback: %m");

	scoped_fd fd = socket(AF_INET, SOCK_DGRAM | ENDPOINT_SOCKET_FLAGS, 0);
	r = fd < 0 ? negative_errno()
		   : endpoint_bind(fd, &(struct endpoint){ RESOLVER_ADDRESS, NS_DEFAULTPORT });
	if (r < 0)
		return error_set(err, r, "open the session's resolver: %m");

	*ret_resolver_fd = take_fd(&fd);
	return 0;
}
