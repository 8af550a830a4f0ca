#include "policy/net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "base/array.h"

struct block {
	struct net_address start;
	uint8_t prefix;
	enum net_class class;
};

/* From IANA's registries of special-purpose addresses. The first that matches counts. */
static const struct block special_blocks[] = {
	{ NET_V4(169, 254, 169, 254), 128, NET_CLASS_METADATA },
	{ NET_V4(169, 254, 170, 2), 128, NET_CLASS_METADATA },	 /* Amazon ECS */
	{ NET_V4(169, 254, 170, 23), 128, NET_CLASS_METADATA },	 /* Amazon EKS */
	{ NET_V4(168, 63, 129, 16), 128, NET_CLASS_METADATA },	 /* Azure, in public space */
	{ NET_V4(100, 100, 100, 200), 128, NET_CLASS_METADATA }, /* Alibaba */
	{ NET_V4(192, 0, 0, 192), 128, NET_CLASS_METADATA },	 /* Oracle */
	{ NET_V4(0, 0, 0, 0), 128, NET_CLASS_LOOPBACK },	 /* as Linux connects it */
	{ NET_V4(127, 0, 0, 0), NET_V4_PREFIX + 8, NET_CLASS_LOOPBACK },
	{ NET_V4(10, 0, 0, 0), NET_V4_PREFIX + 8, NET_CLASS_PRIVATE },
	{ NET_V4(100, 64, 0, 0), NET_V4_PREFIX + 10, NET_CLASS_PRIVATE },
	{ NET_V4(172, 16, 0, 0), NET_V4_PREFIX + 12, NET_CLASS_PRIVATE },
	{ NET_V4(192, 168, 0, 0), NET_V4_PREFIX + 16, NET_CLASS_PRIVATE },
	{ NET_V4(169, 254, 0, 0), NET_V4_PREFIX + 16, NET_CLASS_LINK_LOCAL },
	{ NET_V4(0, 0, 0, 0), NET_V4_PREFIX + 8, NET_CLASS_RESERVED },
	{ NET_V4(192, 0, 0, 0), NET_V4_PREFIX + 24, NET_CLASS_RESERVED },
	{ NET_V4(192, 0, 2, 0), NET_V4_PREFIX + 24, NET_CLASS_RESERVED },
	{ NET_V4(192, 88, 99, 0), NET_V4_PREFIX + 24, NET_CLASS_RESERVED },
	{ NET_V4(198, 18, 0, 0), NET_V4_PREFIX + 15, NET_CLASS_RESERVED },
	{ NET_V4(198, 51, 100, 0), NET_V4_PREFIX + 24, NET_CLASS_RESERVED },
	{ NET_V4(203, 0, 113, 0), NET_V4_PREFIX + 24, NET_CLASS_RESERVED },
	{ NET_V4(224, 0, 0, 0), NET_V4_PREFIX + 3, NET_CLASS_RESERVED },

	{ { { 0xfd, 0x00, 0x0e, 0xc2 } }, 64, NET_CLASS_METADATA }, /* Amazon */
	{ { { 0xfd, 0x20, 0x00, 0xce } }, 64, NET_CLASS_METADATA }, /* Google */
	{ { { 0 } }, 127, NET_CLASS_LOOPBACK },			    /* :: and ::1 */
	{ { { 0xfc } }, 7, NET_CLASS_PRIVATE },
	{ { { 0xfe, 0xc0 } }, 10, NET_CLASS_PRIVATE },
	{ { { 0xfe, 0x80 } }, 10, NET_CLASS_LINK_LOCAL },
	{ { { 0x20, 0x01 } }, 23, NET_CLASS_RESERVED }, /* Teredo among them */
	{ { { 0x20, 0x01, 0x0d, 0xb8 } }, 32, NET_CLASS_RESERVED },
	{ { { 0x3f, 0xff } }, 20, NET_CLASS_RESERVED },
	{ { { 0x00 } }, 3, NET_CLASS_RESERVED }, /* these three: all but 2000::/3 */
	{ { { 0x40 } }, 2, NET_CLASS_RESERVED },
	{ { { 0x80 } }, 1, NET_CLASS_RESERVED },
};

/* Blocks in which an IPv4 address follows the prefix. */
static const struct block carrier_blocks[] = {
	{ { { 0x00, 0x64, 0xff, 0x9b } }, 96 }, /* NAT64 */
	{ { { 0x20, 0x02 } }, 16 },		/* 6to4 */
};

int net_address_parse(const char *text, struct net_address *ret)
{
	struct in_addr v4;

	if (inet_pton(AF_INET, text, &v4) == 1) {
		*ret = net_address_from_v4(&v4);
		return 0;
	}
	return inet_pton(AF_INET6, text, ret->bytes) == 1 ? 0 : -EINVAL;
}

struct net_address_text net_address_format(const struct net_address *address)
{
	struct net_address_text result;

	if (net_address_is_v4(address))
		inet_ntop(AF_INET, address->bytes + NET_V4_OFFSET, result.text,
			  sizeof(result.text));
	else
		inet_ntop(AF_INET6, address->bytes, result.text, sizeof(result.text));
	return result;
}

struct net_address net_address_from_v4(const void *bytes)
{
	struct net_address address = NET_V4(0, 0, 0, 0);

	memcpy(address.bytes + NET_V4_OFFSET, bytes, sizeof(struct in_addr));
	return address;
}

bool net_address_is_v4(const struct net_address *address)
{
	static const struct net_address mapped = NET_V4(0, 0, 0, 0);

	return memcmp(address->bytes, mapped.bytes, NET_V4_OFFSET) == 0;
}

struct net_address net_address_mask(const struct net_address *address, unsigned prefix)
{
	struct net_address masked = { 0 };

	memcpy(masked.bytes, address->bytes, prefix / 8);
	if (prefix % 8)
		masked.bytes[prefix / 8] = address->bytes[prefix / 8] & (0xff00 >> prefix % 8);
	return masked;
}

bool net_address_in_range(const struct net_address *address, const struct net_address *range,
			  unsigned prefix)
{
	struct net_address a = net_address_mask(address, prefix);
	struct net_address b = net_address_mask(range, prefix);

	return net_address_is_v4(address) == net_address_is_v4(range) &&
	       memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

static const struct block *find_block(const struct block *blocks, size_t count,
				      const struct net_address *address)
{
	for (size_t i = 0; i < count; i++)
		if (net_address_in_range(address, &blocks[i].start, blocks[i].prefix))
			return &blocks[i];
	return NULL;
}

/* The block's start is not filled in. */
static struct block classify(const struct net_address *address)
{
	const struct block *carrier =
		find_block(carrier_blocks, ARRAY_SIZE(carrier_blocks), address);
	struct net_address subject =
		carrier ? net_address_from_v4(address->bytes + carrier->prefix / 8) : *address;
	const struct block *block =
		find_block(special_blocks, ARRAY_SIZE(special_blocks), &subject);

	if (!block)
		return (struct block){ .class = NET_CLASS_PUBLIC };
	return (struct block){
		.prefix = carrier ? carrier->prefix + block->prefix - NET_V4_PREFIX : block->prefix,
		.class = block->class,
	};
}

enum net_class net_address_class(const struct net_address *address)
{
	return classify(address).class;
}

unsigned net_address_block_prefix(const struct net_address *address)
{
	return classify(address).prefix;
}

const char *net_class_name(enum net_class class)
{
	static const char *const names[] = {
		[NET_CLASS_PUBLIC] = "public",		 [NET_CLASS_LOOPBACK] = "loopback",
		[NET_CLASS_PRIVATE] = "private",	 [NET_CLASS_LINK_LOCAL] = "link-local",
		[NET_CLASS_METADATA] = "cloud metadata", [NET_CLASS_RESERVED] = "reserved",
	};

	return names[class];
}
