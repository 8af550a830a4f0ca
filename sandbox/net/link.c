#include "sandbox/net/link.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/array.h"
#include "base/scope.h"
#include "sandbox/net/addresses.h"
#include "sandbox/net/endpoint.h"
#include "sandbox/net/namespace.h"
#include "sandbox/net/netlink.h"

#define LINK_NAME "eth0"

/* Every kernel has it. Where the default paces its packets, as BBR does, that halves the speed. */
#define CONGESTION "reno"

enum {
	CARRIER_WAIT_MS = 2000,

	/* Of the gateway's routing rules. */
	PRIORITY_BUILT_IN = 0,
	PRIORITY_OPEN = 100,
	PRIORITY_DROP = 200,
	PRIORITY_OWN = 300,
};

/* The kernel starts a link's queue a moment after its carrier, and drops packets until then. */
static void wait_for_carrier(int fd)
{
	struct ifreq request = { .ifr_name = LINK_NAME };

	for (int waited_ms = 0; waited_ms < CARRIER_WAIT_MS; waited_ms++) {
		if (ioctl(fd, SIOCGIFFLAGS, &request) < 0 || (request.ifr_flags & IFF_RUNNING))
			return;
		(void)poll(NULL, 0, 1);
	}
}

static int join(int session_fd, int gateway_fd)
{
	scoped_fd namespace_fd = namespace_of_socket(gateway_fd);
	if (namespace_fd < 0)
		return namespace_fd;

	int r = netlink_add_veth(session_fd,
				 &(struct netlink_veth){ LINK_NAME, LINK_SESSION_INDEX,
							 LINK_GATEWAY_INDEX, namespace_fd });
	if (r < 0)
		return r;
	r = netlink_set_up(gateway_fd, LOOPBACK_INDEX);
	if (r < 0)
		return r;
	r = netlink_set_up(gateway_fd, LINK_GATEWAY_INDEX);
	if (r < 0)
		return r;
	r = netlink_set_up(session_fd, LINK_SESSION_INDEX);
	if (r < 0)
		return r;
	wait_for_carrier(gateway_fd);
	wait_for_carrier(session_fd);
	return 0;
}

/* The built-in rule consults the local table before all others, so it has to move to the end. */
static int add_gateway_rules(int fd, int family)
{
	const struct netlink_rule rules[] = {
		{ family, PRIORITY_OPEN, .protocol = IPPROTO_UDP },
		{ family, PRIORITY_DROP, .from_link = LINK_NAME, .drop = true },
		{ family, PRIORITY_OWN },
	};

	int r = netlink_delete_rule(fd, &(struct netlink_rule){ family, PRIORITY_BUILT_IN });
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(rules); i++)
		r = netlink_add_rule(fd, &rules[i]);
	return r;
}

/* The session's route comes last: a family that fails on the way stays unreachable. */
static int route_family(int session_fd, int gateway_fd, const struct net_address *session,
			const struct net_address *gateway)
{
	int family = address_family(session);
	const struct netlink_route all_is_local = { family, RT_TABLE_LOCAL, RTN_LOCAL,
						    .index = LOOPBACK_INDEX };
	const struct netlink_route back = { family, RT_TABLE_LOCAL,	RTN_UNICAST, session,
					    NULL,   LINK_GATEWAY_INDEX, CONGESTION };
	const struct netlink_route out = { family,  RT_TABLE_MAIN,	RTN_UNICAST, NULL,
					   gateway, LINK_SESSION_INDEX, CONGESTION };

	int r = add_gateway_rules(gateway_fd, family);
	if (r < 0)
		return r;
	r = netlink_add_route(gateway_fd, &all_is_local);
	if (r < 0)
		return r;
	r = netlink_add_route(gateway_fd, &back);
	if (r < 0)
		return r;
	return netlink_add_route(session_fd, &out);
}

int link_create(int session_fd, int gateway_fd, struct error *err)
{
	int r = join(session_fd, gateway_fd);
	if (r == -EOPNOTSUPP)
		error_because(err, "no_veth");
	if (r < 0)
		return error_set(err, r, "create a veth link: %m");

	r = route_family(session_fd, gateway_fd, &SESSION_V4, &GATEWAY_V4);
	if (r < 0) {
		error_because(err, "no_routing_rules");
		return error_set(err, r, "add routes: %m");
	}
	(void)route_family(session_fd, gateway_fd, &SESSION_V6, &GATEWAY_V6);
	return 0;
}

int link_open_port(int gateway_fd, uint16_t port)
{
	struct netlink_rule rule = { AF_INET6, PRIORITY_OPEN, .protocol = IPPROTO_TCP,
				     .port = port };

	(void)netlink_add_rule(gateway_fd, &rule);
	rule.family = AF_INET;
	return netlink_add_rule(gateway_fd, &rule);
}
