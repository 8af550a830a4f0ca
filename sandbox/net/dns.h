/* dns.h - just enough of DNS to answer a stub resolver from a table. Pure. */
#pragma once

#include <arpa/nameser.h>

#include "policy/net/net.h"

/* A query, which dns_answer() turns into its reply. */
struct dns_message {
	uint8_t bytes[NS_PACKETSZ];
	size_t size;

	char name[NET_NAME_MAX + 1]; /* canonical; empty if what was asked is no host name */
	uint16_t type;
};

/* Fills in the question. -EBADMSG for a message that deserves no reply. */
int dns_parse(struct dns_message *message);

/* An IPv4 `address` is the name's only record. With NULL, the name does not exist. */
void dns_answer(struct dns_message *message, const struct net_address *address);
