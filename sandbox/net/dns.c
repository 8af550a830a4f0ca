#include "sandbox/net/dns.h"

#include <resolv.h>
#include <string.h>

#include "sandbox/net/endpoint.h"

enum {
	TTL_SECONDS = 60,
};

int dns_parse(struct dns_message *message)
{
	const uint8_t *start = message->bytes, *end = start + message->size;
	char text[NS_MAXDNAME];
	HEADER header;

	if (message->size < sizeof(header))
		return -EBADMSG;
	memcpy(&header, start, sizeof(header));
	if (header.qr || header.opcode != ns_o_query || ntohs(header.qdcount) != 1)
		return -EBADMSG;

	/* This escapes a dot or an odd byte within a label, which makes the text no host name. */
	int size = dn_expand(start, end, start + sizeof(header), text, sizeof(text));
	if (size < 0 || size > NS_MAXCDNAME || sizeof(header) + size + NS_QFIXEDSZ > message->size)
		return -EBADMSG;

	const uint8_t *cursor = start + sizeof(header) + size;
	uint16_t class;
	NS_GET16(message->type, cursor);
	NS_GET16(class, cursor);
	if (class != ns_c_in || net_name_parse(text, message->name) < 0)
		message->name[0] = '\0';

	message->size = (size_t)(cursor - start);
	return 0;
}

void dns_answer(struct dns_message *message, const struct net_address *address)
{
	bool has_record = address && message->type == ns_t_a;
	HEADER query;

	memcpy(&query, message->bytes, sizeof(query));
	HEADER reply = {
		.id = query.id,
		.qr = 1,
		.aa = 1,
		.rd = query.rd,
		.ra = 1,
		.rcode = address ? ns_r_noerror : ns_r_nxdomain,
		.qdcount = htons(1),
		.ancount = htons(has_record),
	};
	memcpy(message->bytes, &reply, sizeof(reply));
	if (!has_record)
		return;

	uint8_t *cursor = message->bytes + message->size;
	NS_PUT16(NS_CMPRSFLGS << 8 | NS_HFIXEDSZ, cursor); /* the name, as in the question */
	NS_PUT16(ns_t_a, cursor);
	NS_PUT16(ns_c_in, cursor);
	NS_PUT32(TTL_SECONDS, cursor);
	NS_PUT16(NS_INADDRSZ, cursor);
	memcpy(cursor, address_bytes(address), NS_INADDRSZ);
	message->size = (size_t)(cursor - message->bytes) + NS_INADDRSZ;
}
