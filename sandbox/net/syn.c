#include "sandbox/net/syn.h"

#include <errno.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <string.h>

enum {
	HOP_LIMIT = 64,
};

/* Both return the size of the IP header, or 0 unless it starts a TCP segment. */
static size_t parse_v4(const uint8_t *bytes, size_t size, struct syn *syn)
{
	struct iphdr ip;

	if (size < sizeof(ip))
		return 0;
	memcpy(&ip, bytes, sizeof(ip));
	if (ip.version != 4 || ip.ihl * 4U < sizeof(ip) || ip.protocol != IPPROTO_TCP ||
	    (ntohs(ip.frag_off) & (IP_MF | IP_OFFMASK)))
		return 0;

	syn->from.address = net_address_from_v4(&ip.saddr);
	syn->to.address = net_address_from_v4(&ip.daddr);
	return ip.ihl * 4U;
}

static size_t parse_v6(const uint8_t *bytes, size_t size, struct syn *syn)
{
	struct ip6_hdr ip;

	if (size < sizeof(ip))
		return 0;
	memcpy(&ip, bytes, sizeof(ip));
	if (ip.ip6_vfc >> 4 != 6 || ip.ip6_nxt != IPPROTO_TCP)
		return 0;

	memcpy(&syn->from.address, &ip.ip6_src, sizeof(ip.ip6_src));
	memcpy(&syn->to.address, &ip.ip6_dst, sizeof(ip.ip6_dst));
	if (net_address_is_v4(&syn->from.address) || net_address_is_v4(&syn->to.address))
		return 0;
	return sizeof(ip);
}

static struct tcphdr fixed_header(const uint8_t *bytes)
{
	struct tcphdr tcp;

	memcpy(&tcp, bytes, sizeof(tcp));
	return tcp;
}

int syn_parse(const uint8_t *bytes, size_t size, struct syn *ret)
{
	size_t start = parse_v4(bytes, size, ret) ?: parse_v6(bytes, size, ret);
	if (start == 0 || size < start + sizeof(struct tcphdr))
		return -EBADMSG;

	struct tcphdr tcp = fixed_header(bytes + start);
	ret->header_size = tcp.doff * 4U;
	if (ret->header_size < sizeof(tcp) || size < start + ret->header_size || !tcp.syn ||
	    tcp.ack || tcp.rst || tcp.fin || tcp.dest == 0)
		return -EBADMSG;

	ret->from.port = ntohs(tcp.source);
	ret->to.port = ntohs(tcp.dest);
	memcpy(ret->header, bytes + start, ret->header_size);
	return 0;
}

bool syn_equal(const struct syn *a, const struct syn *b)
{
	return endpoint_equal(&a->from, &b->from) && endpoint_equal(&a->to, &b->to) &&
	       fixed_header(a->header).seq == fixed_header(b->header).seq;
}

static uint32_t add_words(uint32_t sum, const uint8_t *bytes, size_t even_size)
{
	for (size_t i = 0; i < even_size; i += 2)
		sum += (uint32_t)bytes[i] << 8 | bytes[i + 1];
	return sum;
}

/* A segment that has crossed only a veth has no checksum yet. */
static void set_checksum(uint8_t *tcp, size_t size, const struct net_address *from,
			 const struct net_address *to)
{
	uint8_t *field = tcp + offsetof(struct tcphdr, check);
	uint32_t sum = IPPROTO_TCP + (uint32_t)size;

	field[0] = field[1] = 0;
	sum = add_words(sum, address_bytes(from), address_size(from));
	sum = add_words(sum, address_bytes(to), address_size(to));
	sum = add_words(sum, tcp, size);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	field[0] = (uint8_t)(~sum >> 8);
	field[1] = (uint8_t)~sum;
}

static void append(struct ip_packet *packet, const void *data, size_t size)
{
	memcpy(packet->bytes + packet->size, data, size);
	packet->size += size;
}

static struct ip_packet build(const struct net_address *from, const struct net_address *to,
			      const void *tcp, size_t size)
{
	struct ip_packet packet = { .to = *to };

	if (net_address_is_v4(to)) {
		/* The kernel fills in the length, the id and the checksum. */
		struct iphdr ip = {
			.version = 4, .ihl = 5, .ttl = HOP_LIMIT, .protocol = IPPROTO_TCP
		};

		memcpy(&ip.saddr, address_bytes(from), sizeof(ip.saddr));
		memcpy(&ip.daddr, address_bytes(to), sizeof(ip.daddr));
		append(&packet, &ip, sizeof(ip));
	} else {
		struct ip6_hdr ip = { .ip6_flow = htonl(6U << 28),
				      .ip6_plen = htons((uint16_t)size),
				      .ip6_nxt = IPPROTO_TCP,
				      .ip6_hlim = HOP_LIMIT };

		memcpy(&ip.ip6_src, from, sizeof(ip.ip6_src));
		memcpy(&ip.ip6_dst, to, sizeof(ip.ip6_dst));
		append(&packet, &ip, sizeof(ip));
	}
	append(&packet, tcp, size);
	set_checksum(packet.bytes + packet.size - size, size, from, to);
	return packet;
}

struct ip_packet syn_replay(const struct syn *syn)
{
	return build(&syn->from.address, &syn->to.address, syn->header, syn->header_size);
}

struct ip_packet syn_refusal(const struct syn *syn)
{
	struct tcphdr reset = {
		.source = htons(syn->to.port),
		.dest = htons(syn->from.port),
		.ack_seq = htonl(ntohl(fixed_header(syn->header).seq) + 1),
		.doff = sizeof(reset) / 4,
		.rst = 1,
		.ack = 1,
	};

	return build(&syn->to.address, &syn->from.address, &reset, sizeof(reset));
}
