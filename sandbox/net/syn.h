/* syn.h - the packet that opens a TCP connection, and the two answers to it. Pure. */
#pragma once

#include <stddef.h>

#include "sandbox/net/endpoint.h"

enum {
	TCP_HEADER_MAX = 60,
	SYN_PACKET_MAX = 60 + TCP_HEADER_MAX, /* with the longest IP header */
};

struct syn {
	struct endpoint from, to;
	uint8_t header[TCP_HEADER_MAX]; /* of TCP, with the client's options */
	size_t header_size;
};

/* An IP packet, for a raw socket of the address's family. */
struct ip_packet {
	struct net_address to;
	uint8_t bytes[SYN_PACKET_MAX];
	size_t size;
};

/* Takes the start of an IP packet from the session. -EBADMSG unless it is a whole, bare SYN. */
int syn_parse(const uint8_t *bytes, size_t size, struct syn *ret);

/* Whether both are the same attempt, sent twice. */
bool syn_equal(const struct syn *a, const struct syn *b);

/* The SYN again, without any data that it carried: the client sends that once more. */
struct ip_packet syn_replay(const struct syn *syn);

/* The reset that makes the client's connect() fail with ECONNREFUSED. */
struct ip_packet syn_refusal(const struct syn *syn);
