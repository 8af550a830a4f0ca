#include "sandbox/net/netlink.h"

#include <libmnl/libmnl.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>

#include "base/error.h"
#include "sandbox/net/endpoint.h"

enum {
	VETH_MTU = 65520,
};

/* Room for any request here, and for an error that quotes it. */
union netlink_message {
	struct nlmsghdr header;
	char bytes[1024];
};

/* Returns the zeroed header of the request's own type. */
static void *begin(union netlink_message *message, uint16_t type, uint16_t flags,
		   size_t header_size)
{
	*message = (union netlink_message){ .bytes = { 0 } };

	struct nlmsghdr *header = mnl_nlmsg_put_header(message);
	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	return mnl_nlmsg_put_extra_header(header, header_size);
}

/* The kernel has answered by the time that send() returns. */
static int submit(int fd, union netlink_message *message)
{
	if (send(fd, message, message->header.nlmsg_len, 0) < 0)
		return negative_errno();

	ssize_t size = recv(fd, message, sizeof(*message), 0);
	if (size < 0 || mnl_cb_run(message, (size_t)size, 0, 0, NULL, NULL) < 0)
		return negative_errno();
	return 0;
}

static void put_address(union netlink_message *message, uint16_t type,
			const struct net_address *address)
{
	mnl_attr_put(&message->header, type, address_size(address), address_bytes(address));
}

static void describe_veth_end(struct nlmsghdr *header, struct ifinfomsg *link, const char *name,
			      int index)
{
	static const uint8_t hardware_address[] = { 0x02, 's', 'c', 'r', 'f', 's' };

	link->ifi_index = index;
	link->ifi_flags = link->ifi_change = IFF_NOARP;
	mnl_attr_put_strz(header, IFLA_IFNAME, name);
	mnl_attr_put_u32(header, IFLA_MTU, VETH_MTU);
	mnl_attr_put(header, IFLA_ADDRESS, sizeof(hardware_address), hardware_address);
}

int netlink_add_veth(int fd, const struct netlink_veth *veth)
{
	union netlink_message message;
	struct nlmsghdr *header = &message.header;
	struct ifinfomsg *link = begin(&message, RTM_NEWLINK, NLM_F_CREATE, sizeof(*link));

	describe_veth_end(header, link, veth->name, veth->index);
	struct nlattr *info = mnl_attr_nest_start(header, IFLA_LINKINFO);
	mnl_attr_put_strz(header, IFLA_INFO_KIND, "veth");
	struct nlattr *data = mnl_attr_nest_start(header, IFLA_INFO_DATA);
	struct nlattr *peer = mnl_attr_nest_start(header, VETH_INFO_PEER);

	link = mnl_nlmsg_put_extra_header(header, sizeof(*link));
	describe_veth_end(header, link, veth->name, veth->peer_index);
	mnl_attr_put_u32(header, IFLA_NET_NS_FD, (uint32_t)veth->peer_namespace_fd);

	mnl_attr_nest_end(header, peer);
	mnl_attr_nest_end(header, data);
	mnl_attr_nest_end(header, info);
	return submit(fd, &message);
}

int netlink_set_up(int fd, int index)
{
	union netlink_message message;
	struct ifinfomsg *link = begin(&message, RTM_NEWLINK, 0, sizeof(*link));

	link->ifi_index = index;
	link->ifi_flags = link->ifi_change = IFF_UP;
	return submit(fd, &message);
}

int netlink_add_address(int fd, int index, const struct net_address *address)
{
	union netlink_message message;
	struct ifaddrmsg *header = begin(&message, RTM_NEWADDR, NLM_F_CREATE, sizeof(*header));

	header->ifa_family = (uint8_t)address_family(address);
	header->ifa_prefixlen = (uint8_t)(address_size(address) * 8);
	header->ifa_flags = IFA_F_NODAD;
	header->ifa_index = (uint32_t)index;
	put_address(&message, IFA_LOCAL, address);
	return submit(fd, &message);
}

int netlink_add_route(int fd, const struct netlink_route *route)
{
	union netlink_message message;
	struct rtmsg *header = begin(&message, RTM_NEWROUTE, NLM_F_CREATE, sizeof(*header));

	header->rtm_family = (uint8_t)route->family;
	header->rtm_table = route->table;
	header->rtm_type = route->type;
	header->rtm_protocol = RTPROT_STATIC;
	header->rtm_scope = route->type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE;
	mnl_attr_put_u32(&message.header, RTA_OIF, (uint32_t)route->index);
	if (route->to) {
		header->rtm_dst_len = (uint8_t)(address_size(route->to) * 8);
		put_address(&message, RTA_DST, route->to);
	}
	if (route->via) {
		header->rtm_flags = RTNH_F_ONLINK;
		put_address(&message, RTA_GATEWAY, route->via);
	}
	if (route->congestion) {
		struct nlattr *metrics = mnl_attr_nest_start(&message.header, RTA_METRICS);

		mnl_attr_put_strz(&message.header, RTAX_CC_ALGO, route->congestion);
		mnl_attr_nest_end(&message.header, metrics);
	}
	return submit(fd, &message);
}

static int submit_rule(int fd, uint16_t type, uint16_t flags, const struct netlink_rule *rule)
{
	union netlink_message message;
	struct fib_rule_hdr *header = begin(&message, type, flags, sizeof(*header));
	struct fib_rule_port_range ports = { rule->port, rule->port };

	header->family = (uint8_t)rule->family;
	header->action = rule->drop ? FR_ACT_BLACKHOLE : FR_ACT_TO_TBL;
	header->table = rule->drop ? RT_TABLE_UNSPEC : RT_TABLE_LOCAL;
	mnl_attr_put_u32(&message.header, FRA_PRIORITY, rule->priority);
	if (rule->from_link)
		mnl_attr_put_strz(&message.header, FRA_IIFNAME, rule->from_link);
	if (rule->protocol)
		mnl_attr_put_u8(&message.header, FRA_IP_PROTO, rule->protocol);
	if (rule->port)
		mnl_attr_put(&message.header, FRA_DPORT_RANGE, sizeof(ports), &ports);
	return submit(fd, &message);
}

int netlink_add_rule(int fd, const struct netlink_rule *rule)
{
	return submit_rule(fd, RTM_NEWRULE, NLM_F_CREATE, rule);
}

int netlink_delete_rule(int fd, const struct netlink_rule *rule)
{
	return submit_rule(fd, RTM_DELRULE, 0, rule);
}
